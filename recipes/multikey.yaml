# @package _global_
# OPENAI_API_KEYS=k1,k2,k3 python -m harness recipe=multikey task=coma model=gpt-5.4-mini model.concurrency=64
# Checks each key with one short call, evaluates with those that work, and shows each key's requests, tokens and waits.
# For fallbacks, put ["k1", ["k2", "k3"]] in a file and add model.key_file=FILE.
recipe:
  name: multikey
  _target_: harness.recipes.multikey.multikey
  dry_run: true  # it can do one
