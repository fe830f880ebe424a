# Jinja templates for task=meanings. `question` is the term as it is shown.
# The question does not mention a team, which would invite the model to guess by association.

meanings:
  system: Give only {{ "the letter" if options else "the meaning" }}.
  meaning: >-
    Definition of "{{ question }}": {{ meaning }}{{ "" if meaning[-1] in ".!?”。" else "." }}
  templates:
    - question: |
        What does "{{ question }}" mean?
        {% for label, option in options %}
        {{ label }}. {{ option }}
        {% endfor %}
        Answer:
