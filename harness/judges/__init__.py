"""Judges read a reply and say whether it is right."""
