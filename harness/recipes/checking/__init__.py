"""Recipes that hold a judge against human labels: its agreement, and the score corrected for its errors."""
