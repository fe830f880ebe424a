"""The functions that the files in recipes/ name, except the large ones: adapt, build and review."""
