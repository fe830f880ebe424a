# @package _global_
# python -m harness recipe=mine data=wiki/ recipe.terms=500
# Finds a team's terms in its documents, and writes glossary.csv. With model@teacher, that model drafts the meanings.
recipe:
  name: mine
  _target_: harness.mine.recipe.mine
  axes: [teacher]
  dry_run: true  # dry_run=true estimates the teacher's calls
  terms: 500  # the most candidates to write
  passages: 5  # sentences that the teacher reads for each term
  prompt: |
    Below are sentences from one team's documents. Say what a term means there, going by these sentences alone.
    Reply with JSON: {"meaning": "a short definition that does not repeat the term", "passage": the number of the sentence that shows it best}.
    If they do not show what it means, reply {"meaning": null}.

    {% for passage in passages %}
    {{ loop.index }}. {{ passage }}
    {% endfor %}

    The term: "{{ term }}"
