# python -m harness recipe=lora task=newterm model=llama3 model@teacher=claude-sonnet-5-6
# Trains an adapter on sentences with the terms. The training settings were chosen on a small model's held-out loss.
_target_: harness.adapt.lora.remedy.Lora

# What is learnt from
sentences: null  # a table with the columns term and sentence, and up to 200,000 rows; null: the teacher's, else the sample's bundled ones
per_sense: 10  # sentences that a teacher writes to train on
tokens_per_sentence: 64  # teacher.max_tokens is raised to allow this many
held_out: 2  # further sentences per sense, which only measure the loss
untaught_terms: 24  # at most this many other terms of the glossary are the control for that loss
max_overlap: 0.5  # drop a sentence that shares this part of its word pairs with a benchmark question
extras: []  # beyond the paper: any of definitions, questions (on a meaning or a term), uses (right and wrong ones to judge)
uses_per_sense: 2  # sentences shown as a right use, each with a wrong use beside it
anchor_share: 0.5  # so many further rows for each row have a made-up word in the term's place, and hold the model to what it was

# The adapter
rank: 8
alpha: 16
dropout: 0.0
modules: all-linear  # with the experts of a mixture; or lower-mlp, for the MLPs of the lowest 40% of the layers; or null, for the attention projections of the architecture; or names, as [q_proj,v_proj]

# Training
epochs: 3  # passes over the rows, so a larger glossary trains for longer
steps: null  # a fixed number of steps, in place of epochs
batch_size: 8  # rows per step, over all processes
learning_rate: 1.0e-3
schedule_steps: null  # the cosine's length; null: it ends when training does
warmup: 0.1  # as a share of the schedule
max_grad_norm: 1.0
max_length: 512  # tokens per row

# How the work is done. A stopped training goes on when these change.
processes: 1  # one per GPU of this machine, with the same batches for any number; the harness starts torchrun
device_batch_size: 16  # rows per pass, at most; fewer need less memory
gradient_checkpointing: true  # less memory, more time
save_steps: 50

wording:
  teacher: |
    The term "{{ term }}" means: {{ meaning }}
    Write {{ count }} different sentences that use "{{ term }}" in this sense. Each must contain the term, and
    its context must make the meaning clear. Reply with a numbered list, one sentence per line, and nothing else.
  sentence:
    prompt: Write a sentence with "{{ term }}".
    answer: "{{ sentence }}"
  definition:
    prompt: Define "{{ term }}".
    answer: '"{{ term }}" means: {{ meaning }}'
  meaning_question:
    prompt: What does "{{ term }}" mean?
    answer: "{{ meaning }}"
  term_question:
    prompt: "Which term has this meaning? {{ meaning }}"
    answer: "{{ term }}"
  use:
    prompt: |
      Is "{{ term }}" used correctly here?
      {{ sentence }}
    answer: &verdict '{{ "Yes" if right else "No" }}. "{{ term }}" means: {{ meaning }}'
  use_for_meaning:
    prompt: |
      Can "{{ term }}" be used for this?
      {{ offered }}
    answer: *verdict
