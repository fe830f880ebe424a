"""Models behind an API: two protocols, one key pool, one retry layer."""
