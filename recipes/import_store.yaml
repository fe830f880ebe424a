# @package _global_
# python -m harness recipe=import_store archive=replies.jsonl.gz
# Adds a colleague's replies to your store. Safe to repeat.
archive: ???
recipe:
  name: import_store
  _target_: harness.recipes.archive.import_store
  axes: []
  replace: false  # where both have a reply to the same request: true prefers the archive's
  max_mib: 1024  # an archive that unpacks to more is refused
