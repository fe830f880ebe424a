"""Searching the web and fetching pages, within limits and on record."""
