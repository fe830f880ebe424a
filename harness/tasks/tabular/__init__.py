"""Tasks whose items are the rows of a table: task=choice and task=qa."""
