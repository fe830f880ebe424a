# python -m harness recipe=lookup task=coma model=gpt-5.2
# Finds the glossary's terms in each request, and adds their meanings in the wording and place of GOLD.
_target_: harness.adapt.lookup.GlossaryLookup
whole_glossary: 4000  # also try all meanings in every system prompt, if they take at most this many tokens; 0: never
