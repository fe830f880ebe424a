# @package _global_
# python -m harness recipe=suite suite=[mmlu,gsm8k,arc,squad] model=llama3
# Several tasks in one run, with one table and their mean.
suite: ???  # a list of tasks, or a YAML file with lines such as `wards: task=choice data=wards.csv`
recipe:
  name: suite
  _target_: harness.recipes.suite.suite
  axes: [model, prompt]
  dry_run: true
  typed: []  # filled in with the command's own overrides
