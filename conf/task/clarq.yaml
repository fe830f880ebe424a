# @package _global_
# Clarifying dialogues (ClarQ-LLM). `model` is the seeker; model@provider names who answers it.
defaults:
  - override /wording: clarq
  - override /prompt: COMPLETION
  - override /judge: clarq_literal

task:
  _target_: harness.tasks.clarq.task.ClarQ
  language: null  # en or zh; null: that of your file, else en
  split: null  # test (files 1-26), dev (27-31) or all; null: test, if the data has any
  multi_info: false  # true: the provider may give several facts in one turn
  provider_mode: auto  # json or likelihood take the published steps; auto: likelihood with guards where the provider's model allows it, else json
  attempts: 3  # at each provider call, before the dialogue is an error
  max_turns: null  # of the seeker; null: 12, or 13 for a person
  farewell: any_case  # published: only "Goodbye" with a capital ends an English dialogue
  keep_cut_turns: false  # true goes on after a turn that hit model.max_tokens; false ends it as cut off
  at_once: null  # dialogues in flight; null: 1,024
  slot: l2l  # with model=recorded: l2l, h2l or h2h
  results: null  # with model=recorded: score only this file of a folder
