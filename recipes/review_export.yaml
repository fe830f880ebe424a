# @package _global_
# python -m harness recipe=review_export data=FOLDER recipe.rule=majority
# Writes the *_clean.jsonl files from the answers to recipe=review, and reports progress, agreement and disputed items.
tracking: false  # the report and answers.csv name the reviewers
recipe:
  name: review_export
  _target_: harness.review.recipes.review_export
  axes: []
  dry_run: true  # dry_run=true gives the report alone
  rule: published  # keep an item if all its answers are the gold; majority: if more than half are
  unreviewed: false  # true also keeps the items that nobody answered, as the published clean files do
  replace: false  # true moves clean files that no export wrote to earlier/, instead of stopping
