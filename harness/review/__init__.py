"""People answer a benchmark's items in a browser, and the items that they agree on become its clean files."""
