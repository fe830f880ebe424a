# @package _global_
# python -m harness recipe=build data=glossary.csv model=gpt-5.4-mini
# Writes NewTerm items for a glossary's terms. Its settings are in the group `build`.
defaults:
  - /build: ${harness.preset:${experiment}}

recipe:
  name: build
  _target_: harness.build.recipe.build
  axes: [model, guesser]
  dry_run: true
