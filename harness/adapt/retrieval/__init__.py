"""Retrieval as a remedy: sources → passages → rankings → a prompt that shows the best."""
