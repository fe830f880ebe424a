# The default stages and wording of recipe=build, which write COMA and CSJ items in counterbalanced sets.
# The filters and COST are those of build_joined.yaml.
defaults:
  - build_joined@_here_
  - _self_

stages:
  sets: true

mask: zorvit  # the made-up word that stands where a term will

instructions:
  coma_set: |
    The made-up word "zorvit" may have any of four meanings. Write one short premise with "zorvit" that suits all four and hints at none. Put no "a" or "an" right before the word.
    Then write one ending for each meaning, in order, as it would follow "so". It tells what was done because of that meaning, names its details, and would be absurd for the other three. It does not use "zorvit".
    JSON form: {"set": {"premise": "...", "endings": ["...", "...", "...", "..."]}}
  csj_set: |
    The made-up word "zorvit" may have any of four meanings. Write one sentence of about twelve words for each meaning, in order. It is sensible with that meaning, and absurd with the other three.
    Each uses "zorvit" once, in exactly that form, and not right after "a" or "an".
    JSON form: {"sentences": ["...", "...", "...", "..."]}
  masked: |
    "Zorvit" stands for a word that you are not told. Which option fills each blank best? If you cannot tell, list all that might.
    JSON form: {"answers": [{"number": 1, "letters": [the letters]}]}

coma_set: &meanings |
  {% for meaning in meanings %}
  {{ loop.index }}. {{ meaning }}
  {% endfor %}
  Language: {{ language or "as above" }}
csj_set: *meanings
masked: |
  {% for case in cases %}
  {{ loop.index }}. {{ case.question }}
  {% for letter, option in case.options.items() %}
  {{ letter }}. {{ option }}
  {% endfor %}
  {% endfor %}

replies:
  coma_set:
    set:
      premise: We were told about the zorvit today.
      endings:
        - we searched the dryer for the missing sock
        - we ran to the bus stop ahead of time
        - we asked next door to turn the music down
        - we put the soft cake back in the oven
  csj_set:
    sentences:
      - I pulled the zorvit over my foot and looked for its twin.
      - The zorvit drove off five minutes before we reached the stop.
      - We knocked at midnight and begged the zorvit to stop drumming.
      - The zorvit oozed wet batter when I cut the first slice.
  masked:
    answers:
      - {number: 1, letters: [A]}
example_for:
  coma_set: &example
    meanings:
      - a sock whose partner was lost in the wash
      - a bus that comes early
      - a neighbour who is loud at night
      - a cake that is raw in the middle
  csj_set: *example
  masked:
    cases:
      - question: The _ swam after its mother.
        options: {A: Duckling, B: Zorvit, C: Pair}
