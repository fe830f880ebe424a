"""Reading a glossary as teams keep it: as a table, lines of text, YAML, a page, or a folder of pages."""

from harness.data.glossary.files import TERMS_FILE, glossary_file, glossary_sha256
from harness.data.glossary.senses import read_glossary

__all__ = ["TERMS_FILE", "glossary_file", "glossary_sha256", "read_glossary"]
