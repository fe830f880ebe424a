# @package _global_
# GSM8K (Cobbe et al., 2021): word problems in arithmetic. data= names a local copy.
defaults:
  - qa
  - _self_
  - override /judge: number

task:
  dataset: openai/gsm8k
  revision: e53f048856ff4f594e959d75785d2c2d37b678ee
  subset: main
  split: test
  examples_split: train
  separator: null
  word_scores: false
  reply_tokens: 1024  # a worked answer needs room
  sample: gsm8k
wording:
  qa:
    system: Work the problem out step by step. End with a line that has "####" and then the number alone.
