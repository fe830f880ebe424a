# Jinja templates for task=choice. `row` holds every column of the question's row.
# Under prompt.answer=likelihood, `options` is empty.

choice:
  system: Reply with {{ "the letter of the best option" if options else "the answer" }} and nothing else.
  meaning: '{% if term is defined %}Here "{{ term }}" means: {% endif %}{{ meaning }}'
  passages: |
    {% if passages %}
    These passages may help:
    {% for passage in passages %}
    - {{ passage.titled }}
    {% endfor %}
    {% endif %}
  templates:
    - question: |
        {% if context %}
        {{ context }}

        {% endif %}
        Question: {{ question }}
        {% for label, option in options %}
        {{ label }}. {{ option }}
        {% endfor %}
        Answer:
