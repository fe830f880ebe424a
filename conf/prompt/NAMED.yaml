# Names the term as RAG does, and shows no passage: what merely naming it is worth.
defaults:
  - BASE
  - _self_

_target_: harness.prompts.retrieved.RetrievedPrompt
name: NAMED
passages: null
