"""recipe=mine: from a team's documents to a draft of its glossary."""
