"""Teaching a model new terms, and measuring what each remedy is worth."""
