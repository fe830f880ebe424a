# @package _global_
# python -m harness recipe=export_store runs=[DIR_A,DIR_B] archive=replies.jsonl.gz
# Packs the stored replies that these runs used, and no others, so that a colleague replays them without a key.
runs: ???
archive: null  # null: replies.jsonl.gz in this recipe's own run folder
recipe:
  name: export_store
  _target_: harness.recipes.archive.export_store
  axes: []
