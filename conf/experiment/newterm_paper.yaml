# @package _global_
# python -m harness recipe=remedies experiment=newterm_paper model@teacher=claude-sonnet-5-6 hydra/launcher=slurm
# The grid of NewTerm++: LoRA and its three baselines at their published settings, with a job for each of its two models.
# The paper's teacher is Llama-3-70B-Instruct.
defaults:
  - override /lora: published
  - override /rome: published
  - override /memit: published
  - override /rag: published

recipe:
  remedies: [lora, rome, memit, rag]
hydra:
  sweeper:
    params:
      model: llama2,qwen1
