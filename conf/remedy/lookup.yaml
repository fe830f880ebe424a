# python -m harness recipe=lookup task=coma model=gpt-5.2
# Finds the glossary's terms in each request, and adds their meanings in the wording and place of GOLD.
_target_: harness.adapt.lookup.GlossaryLookup
max_tokens: 500  # of the meanings added to one request, roughly; null: no limit
language: en  # of the requests, for telling which terms are also everyday words; null: none are
# For an everyday word, and for one of several senses. With null, every match is explained in the usual wording.
unsure_wording: >-
  Here "{{ term }}" may mean: {{ meaning }}{{ "" if meaning[-1] in ".!?”。" else "." }}
whole_glossary: 4000  # also try all meanings in every system prompt, if they take at most this many tokens; 0: never
