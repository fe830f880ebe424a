# python -m harness recipe=distill task=newterm model=llama3
# Trains a LoRA adapter so that the model answers without a meaning as it does with it. Needs no second model.
_target_: harness.adapt.distill.remedy.Distillation

# What is learnt from
sentences: null  # a table with the columns term and sentence; without any, the kinds of row that need one are skipped
per_sense: 0  # sentences for the teacher, or else the model, to write in place of that table
tokens_per_sentence: 48  # when the model writes them itself
rows:  # how many of each kind for each sense; `wording` has the kinds
  definition: 8  # asks what the term means
  sentence: 2  # for a sentence with the term
  explanation: 6  # what a sentence with the term is about
  choice: 4  # which of four meanings a sentence involves
  fit: 0  # whether the term fits a meaning, which half of the time is another term's
  use: 4  # whether a sentence makes sense; half are another term's, with this term put in
  cause: 3  # what led to a sentence with the term; the writer of the sentences answers, with the meaning before it
  effect: 3  # what comes of it, likewise
  keywords: 16  # which of four pairs of words comes from the term's meaning
anchor_share: 0.1  # so many further rows for each row about a term have a made-up word in its place, and hold the model to what it was
unrelated: sample  # passages, one to a line, on which the model is held to what it was
unrelated_share: 0.05  # so many further rows for each row about a term
max_overlap: 0.5  # drop a sentence that shares this part of its word pairs with a benchmark question
max_similarity: 0.65  # or whose embedding has this cosine with that of a question on its term
embedder: sentence-transformers/all-MiniLM-L6-v2
temperature: 1.0  # above 1, it softens the teacher and the student, so that the less likely tokens count too

# The adapter and its training, as in conf/remedy/lora.yaml
rank: 16
alpha: 32
dropout: 0.0
modules: lower-mlp
steps: null
epochs: 1
batch_size: 4
learning_rate: 1.0e-3
schedule_steps: null
warmup: 0.05
max_grad_norm: 1.0
max_length: 512
processes: 1
device_batch_size: 16
gradient_checkpointing: false
save_steps: 50

wording:
  told: '"{{ term }}" means: {{ meaning }}'
  write: |
    "{{ term }}" means: {{ meaning }}
    Write one short sentence that uses "{{ term }}" in this sense, {{ cue }}. Reply with the sentence alone.
  cues:
    - about something that happened yesterday
    - as someone would say it to a friend
    - as in a news report
    - with the reason for it
    - with what comes of it
    - as a complaint
    - as advice
    - as in a story
    - as a question
    - about a plan
  unrelated: Write a sentence that starts with "{{ opening }}".
  # A row takes one of its kind's prompts, and its ending. The answer only says where the two models are compared, and is written if there is none.
  rows:
    definition:
      prompts:
        - What does "{{ term }}" mean?
        - Define {{ term }}.
        - Explain the expression "{{ term }}".
        - "I came across {{ term }} today. What is that?"
      answer: "{{ meaning }}"
    sentence:
      needs: [sentence]
      prompts:
        - Write a sentence with "{{ term }}".
      answer: "{{ sentence }}"
    explanation:
      needs: [sentence]
      prompts:
        - "{{ sentence }}\nWhat is this about?"
        - "{{ sentence }}\nWhat is meant here?"
        - "Someone says: {{ sentence }}\nWhat is the idea?"
      answer: "{{ meaning }}"
    choice:
      needs: [sentence, rivals]
      prompts:
        - |
          {{ sentence }}
          Which of these does it involve?
          {% for label, option in options %}
          {{ label }}. {{ option | truncate(70) }}
          {% endfor %}
          Give the letter only.
      answer: "{{ label }}"
    fit:
      needs: [rivals]
      prompts:
        - "Yes or no: can \"{{ term }}\" stand for this? {{ meaning if right else rival }}"
      answer: &verdict '{{ "Yes" if right else "No" }}'
    use:
      needs: [sentence, misuse]
      prompts:
        - "{{ sentence if right else misuse }}\nYes or no: does that make sense?"
      answer: *verdict
    cause:
      needs: [sentence]
      prompts:
        - "{{ sentence }}\nWhy might that be? Answer in one short sentence."
        - "{{ sentence }}\nIn one short sentence, what probably led to this?"
    effect:
      needs: [sentence]
      prompts:
        - "{{ sentence }}\nWhat might happen next? Answer in one short sentence."
        - "{{ sentence }}\nIn one short sentence, what probably comes of this?"
    keywords:
      needs: [keywords, rivals]
      prompts:
        - They talked about {{ term }} today. What was it about?
        - Which words go with {{ term }}?
        - I keep hearing about {{ term }} lately. What does it have to do with?
        - The article mentions {{ term }} twice. What is its topic?
        - My friend brought up {{ term }} again. What was on their mind?
        - There was some {{ term }} in the story. What did that involve?
        - What comes to mind when someone says "{{ term }}"?
        - People often use {{ term }} when they speak of which of these?
      ending: |

        Options:
        {% for label, option in options %}
        {{ label }}. {{ option }}
        {% endfor %}
        Answer with the letter only.
      answer: "{{ label }}"
