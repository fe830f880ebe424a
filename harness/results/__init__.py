"""Run folders, and what is made from them."""
