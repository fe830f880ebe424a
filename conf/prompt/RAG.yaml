# Names the term and shows passages from a file, as recipe=rag writes one: prompt=RAG prompt.passages=FILE
defaults:
  - BASE
  - _self_

_target_: harness.prompts.retrieved.RetrievedPrompt
name: RAG
passages: ???
layout: list  # or meanings, for a glossary's entries in the wording and place of GOLD
