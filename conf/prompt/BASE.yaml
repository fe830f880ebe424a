# The question alone. The text itself is in conf/wording.
_target_: harness.prompts.templated.TemplatedPrompt
name: BASE
meaning: none  # none, gold or placebo
meaning_at: system  # as published; question puts it after the worked examples, which all prompts then share
shots: 0  # worked examples before the question
answer: generate  # generate; letter: the likeliest label; likelihood: the likeliest option text
per_character: true  # under likelihood, divide by the option's length; false favours short options
abstain: false  # true offers "I don't know"
