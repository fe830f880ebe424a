"""Building a NewTerm benchmark from a glossary."""
