"""recipe=glossary: from a team's terms to a verdict, by way of the other recipes."""
