# Jinja templates for task=explain. `question` is the term as it is shown.
# Nothing invites "I don't know", since a user would not either. prompt.abstain=true does.

explain:
  system: Answer in one or two sentences.
  abstain: If you do not know the term, say so and do not guess.
  meaning: >-
    {% if meaning %}Here "{{ term }}" means: {{ meaning }}{{ "" if meaning[-1] in ".!?”。" else "." }}{% endif %}
  passages: |
    {% if passages %}
    These passages may help:
    {% for passage in passages %}
    - {{ passage.titled }}
    {% endfor %}
    {% endif %}
  templates:
    - question: What does "{{ question }}" mean?
    - question: I came across the term "{{ question }}" at work. What is it?
    - question: Explain the term "{{ question }}" to a new colleague.
