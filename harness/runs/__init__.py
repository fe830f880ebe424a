"""Making a run: from overrides to a config, to parts, to a finished folder."""
