# @package _global_
# python -m harness recipe=glossary data=our_terms.xlsx model=llama3 model@teacher=claude-sonnet-5-6
# Builds and audits a benchmark, finds the terms that the model does not know, and tries the remedies.
defaults:
  - /build: default
  - /lora: default
  - /rome: default
  - /memit: default
  - /rag: default
  - /forgetting: default

recipe:
  name: glossary
  _target_: harness.recipes.glossary.recipe.glossary
  dry_run: true  # it can do one
  remedies: [lookup, lora, distill, rome, memit, rag]  # those that the model cannot take are left out; [] tries none
  review: false  # true pauses until people have reviewed the questions, and asks only those that pass
  rule: published  # to pass, all of an item's reviewers agree with its answer; or majority
  unreviewed: false  # true also asks the items that nobody reviewed
