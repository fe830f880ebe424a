# @package _global_
# python -m harness recipe=glossary data=our_terms.xlsx model=llama3
# Finds the terms that the model does not know. With model@teacher it also builds questions on use, and tries remedies.
defaults:  # an install without the adapt extra gets the presets that need no torch
  - /build: ${harness.preset:${experiment},hosted}
  - /rag: ${harness.preset:${experiment},bm25}
  - /forgetting: default

controls: [PLACEBO, MASKED]

recipe:
  name: glossary
  _target_: harness.recipes.glossary.recipe.glossary
  dry_run: true  # it can do one
  remedies: [lookup, rag]  # these need no training; add any of lora, distill, rome and memit; [] tries none
  review: false  # true pauses until people have reviewed the questions, and asks only those that pass
  rule: published  # to pass, all of an item's reviewers agree with its answer; or majority
  unreviewed: false  # true also asks the items that nobody reviewed
