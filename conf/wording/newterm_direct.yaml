# A second wording for NewTerm, chosen on the 2022 edition for a large gap and balanced labels. The best template of
# each task comes first. The worked examples and the wording of passages are those of newterm.yaml.
defaults:
  - newterm
  - _self_

coma:
  system: &choice_system Give only {{ "the letter" if options else "the answer" }}.
  meaning: &meaning >-
    Definition of "{{ term }}": {{ meaning }}{{ "" if meaning[-1] in ".!?”。" else "." }}
  templates:
    - question: |
        Read the sentence, and pick the ending that fits its meaning.
        "{{ question.rstrip(".。") }}, {{ "because" if split == "cause" else "and as a result" }} ..."
        {% if options %}
        Options:
        {% endif %}
        {% for label, option in options %}
        {{ label }}. {{ option }}
        {% endfor %}
        Answer:
    - question: |
        {{ question }}
        {{ "Why did this happen?" if split == "cause" else "What happened as a result?" }}
        {% if options %}
        Options:
        {% endif %}
        {% for label, option in options %}
        {{ label }}. {{ option }}
        {% endfor %}
        Answer:
    - question: |
        Statement: {{ question }}
        Which of these is the most likely {{ split }} of the statement?
        {% for label, option in options %}
        {{ label }}. {{ option }}
        {% endfor %}
        Answer:

cost:
  system: *choice_system
  meaning: *meaning
  templates:
    - question: |
        One word or phrase is missing from this sentence.
        {{ question }}
        Which one is it?
        {% if options %}
        Options:
        {% endif %}
        {% for label, option in options %}
        {{ label }}. {{ option }}
        {% endfor %}
        Answer:
    - question: |
        Pick the option whose meaning fits the blank.
        {% if options %}
        Options:
        {% endif %}
        {% for label, option in options %}
        {{ label }}. {{ option }}
        {% endfor %}
        Sentence: {{ question }}
        Answer:
    - question: |
        Sentence: {{ question }}
        Which option belongs in the gap marked _?
        {% for label, option in options %}
        {{ label }}. {{ option }}
        {% endfor %}
        Answer:

csj:
  system: Give only the word {{ labels[0] }} or {{ labels[1] }}.
  meaning: *meaning
  templates:
    - labels: ["True", "False"]
      question: |
        Sentence: {{ question }}
        True or False: the sentence describes something plausible.
        Answer:
    - labels: ["Yes", "No"]
      question: |
        Sentence: {{ question }}
        Does this sentence make sense?
        Answer:
    - labels: [logical, contradictory]
      question: |
        {{ question }}
        Is this statement logical or contradictory?
        Answer:
