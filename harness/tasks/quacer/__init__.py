"""QuaCer-C: certified knowledge comprehension over a knowledge graph."""
