# Stages of recipe=build that write each term's items on their own. It has the form of build.yaml, with two additions.
# All fixed wording stands in `instructions`, which join the system text, so that a server can cache it.
# A template that loops over `cases` asks about several candidates of one term at once.
defaults:
  - build@_here_
  - _self_

stages:
  joined: true
  # A synonym makes a second right option, which a weak generator's filter lets through.
  related: {contrasts: 5, aspects: 0, synonyms: 0, antonyms: 0, lookalikes: 0}
  coma_splits: [effect]  # a small generator that is asked for causes writes effects too
  coma_spares: 0
  coma_endings: borrowed  # these cost no call, and no style sets them apart from the right one
  csj_everyday: true

instructions:
  contrasts: |
    List 5 common words or short phrases that are of the term's own part of speech and field, but mean something clearly different. Give no synonym.
    JSON form: {"terms": ["...", "..."]}
  coma: |
    Write pairs of a premise and an ending. The premise starts with "We", uses the term, and says almost nothing else. The ending starts with "we", does not use the term, and shows its meaning through one concrete event.
    For "gleeb" (to water a neighbour's plants): We gleebed all week, so we kept next door's roses alive. We had to gleeb, because we saw their lawn drying out.
    For "parnel" (a bus that comes early): We got a parnel today, so we reached school before the bell. We complained about the parnel, because we ran to the stop too late.
    JSON form: {"items": [{"premise": "We ...", "ending": "we ..."}]}
  coma_filter: |
    Given the term's meaning, which option ends each sentence best? If others are about as good, list them too.
    JSON form: {"answers": [{"number": 1, "letters": [the letters]}]}
  cost: |
    Write short sentences for a fill-the-blank test, each on another subject. Each uses the term once, in exactly that form, and not right after "a" or "an".
    The rest of the sentence must call for its meaning, so that none of the other words could take its place.
    JSON form: {"sentences": ["...", "..."]}
  cost_related: |
    Write short sentences for a fill-the-blank test. Each uses its word once, in exactly that form, and not right after "a" or "an".
    The rest of the sentence must call for that word, so that none of the other words could take its place.
    JSON form: {"uses": [{"word": "...", "sentence": "..."}]}
  cost_filter: |
    Given the term's meaning, which option fills each blank best? If others fit about as well, list them too.
    JSON form: {"answers": [{"number": 1, "letters": [the letters]}]}
  csj: |
    Write sensible sentences of about ten words, each on another subject. Each uses the term once, in this meaning, and does not explain it.
    JSON form: {"sentences": ["...", "..."]}
  csj_misuse: |
    For each sentence, invent a wrong meaning of the term that has nothing to do with the true one. Then write a new sentence of about ten words, in the same setting, that only makes sense with the wrong meaning. It uses the term once.
    JSON form: {"misuses": [{"wrong_meaning": "...", "sentence": "..."}]}
  csj_filter: |
    Does each sentence use the term in the given meaning? Rate it from 0 (it needs another meaning) to 10 (it fits this meaning).
    JSON form: {"answers": [{"number": 1, "rating": a whole number}]}
  csj_everyday: |
    Is each sentence normal, with every word in a meaning that a dictionary lists? Rate it from 0 (a word is misused or made up) to 10 (anyone might say it).
    JSON form: {"answers": [{"number": 1, "rating": a whole number}]}

contrasts: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  Language: {{ language or "as above" }}
coma: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  Language: {{ language or "as above" }}
  Write {{ count }}, joined by "{{ "because" if split == "cause" else "so" }}".
coma_filter: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  {% for case in cases %}
  {{ loop.index }}. {{ case.question }} {{ "Because" if case.split == "cause" else "So" }}:
  {% for letter, option in case.options.items() %}
  {{ letter }}. {{ option }}
  {% endfor %}
  {% endfor %}
cost: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  Other words: {{ related | join("; ") }}
  Language: {{ language or "as above" }}
  Write {{ count }}.
cost_related: |
  Words: {{ answers | join("; ") }}
  Other words: {{ related | reject("in", answers) | join("; ") }}
  Write {{ count }} for each word, in its language.
cost_filter: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  {% for case in cases %}
  {{ loop.index }}. {{ case.question }}
  {% for letter, option in case.options.items() %}
  {{ letter }}. {{ option }}
  {% endfor %}
  {% endfor %}
csj: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  Language: {{ language or "as above" }}
  Write {{ count }}.
csj_misuse: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  {% if other_meanings %}
  Also true, so avoid: {{ other_meanings | join("; ") }}
  {% endif %}
  {% for sentence in sentences %}
  {{ loop.index }}. {{ sentence }}
  {% endfor %}
csj_filter: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  {% for case in cases %}
  {{ loop.index }}. {{ case.question }}
  {% endfor %}
csj_everyday: |
  {% for case in cases %}
  {{ loop.index }}. {{ case.question }}
  {% endfor %}

replies:
  csj_everyday:
    answers:
      - {number: 1, rating: 0}
      - {number: 2, rating: 10}
      - {number: 3, rating: 0}
  contrasts: {terms: [slipper, apron, clothes peg, mitten, bath towel]}
  coma:
    items:
      - {premise: We noticed a sockling on Monday., ending: we searched the dryer for its missing twin}
      - {premise: We were given a sockling., ending: we had only one foot covered after laundry day}
  coma_filter:
    answers:
      - {number: 1, letters: [C]}
  cost_filter:
    answers:
      - {number: 1, letters: [B]}
  csj_misuse:
    misuses:
      - {wrong_meaning: a young bird, sentence: Two socklings chirped for worms on top of the drawer.}
      - {wrong_meaning: a sweet pastry, sentence: We each ate a warm sockling after the show.}
  csj_filter:
    answers:
      - {number: 1, rating: 0}
      - {number: 2, rating: 10}
example_for:
  csj_everyday:
    cases:
      - {question: She planted a sockling beside the roses.}
      - {question: The mouse ran under the cupboard.}
      - {question: The choir sang a lovely spreadsheet.}
  coma_filter:
    cases:
      - question: Tom found a sockling in the dryer.
        split: effect
        options: {A: He rang a vet., B: He tied it on to cook., C: He hunted for its twin.}
  cost_filter:
    cases:
      - question: Its partner never left the dryer, so the _ became a duster.
        options: {A: Duckling, B: Sockling, C: Pair}
  csj_misuse:
    sentences: [The drawer was full of socklings that matched nothing., We made a puppet out of a sockling.]
  csj_filter:
    cases:
      - {question: She planted a sockling beside the roses.}
      - {question: We made a puppet out of a sockling.}
