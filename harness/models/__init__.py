"""Models turn requests into replies."""
