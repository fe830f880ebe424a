"""Tasks load items, play one, and name their metrics."""
