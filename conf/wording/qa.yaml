# Jinja templates for task=qa. `row` holds every column of the question's row.

qa:
  system: Reply with a short answer and nothing else.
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
        Answer:
