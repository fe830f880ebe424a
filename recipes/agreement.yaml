# @package _global_
# python -m harness recipe=agreement judge=llm model@grader=llama3
# Scores judges against human labels: QA-eval's, or your own with data=FILE.
defaults:
  - override /task: qa

# Beside judge=: judges by name, and judgment files. null: exact, f1 and, on the published labels, the published judges
judges: null
# Prediction files to rank, for Kendall's tau. null: on the published labels, eight published systems
systems: null
recipe:
  name: agreement
  _target_: harness.recipes.checking.agreement.agreement
  axes: [judge, grader]
  half: all  # tuning or held_out: a fixed half of the questions
  baseline: null  # a judge's name: report every other's gain in kappa over it
  questions: null  # a file with the gold answers, if the labels lack them
