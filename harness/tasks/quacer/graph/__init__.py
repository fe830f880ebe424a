"""From a graph's files to an indexed file on disk, and reading that file."""
