"""Reading a glossary as teams keep it: as a table, as lines of text, in Markdown or in YAML."""

from harness.data.glossary.senses import TERMS_FILE, glossary_file, read_glossary

__all__ = ["TERMS_FILE", "glossary_file", "read_glossary"]
