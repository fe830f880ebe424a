"""ClarQ-LLM: a seeker draws the missing facts of a task out of a provider."""
