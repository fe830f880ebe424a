# The paper's stages of recipe=build, and their Jinja templates. Each can use term, meaning and language.
# The JSON that each asks for is checked against data/schemas/build.json.

stages:
  joined: false  # whether a filter asks about a term's candidates in one call
  related: {aspects: 6, synonyms: 3, antonyms: 3, lookalikes: 3}  # the prompts for related terms, and how many each lists
  coma_splits: [cause, effect]
  coma_spares: 1  # pairs to write beyond those needed, so that the most alike can be dropped
  coma_endings: written  # the wrong ones: written by the generator, or borrowed from other terms
  csj_everyday: false  # whether to drop a misuse that is an everyday sense of the term

system: You help to write a vocabulary test. Reply with one JSON object and nothing else.
again: >-
  {% if problem %}Your last reply fell short: {{ problem }}.{% else %}Your last reply had too few entries.{% endif %}
  Write a new one, in exactly the JSON form shown.

guess: |
  Going by its spelling alone, guess what "{{ term }}" means. Give one sentence, even if you are unsure.
  {% if language %}
  Write in {{ language }}.
  {% endif %}
  JSON form: {"meaning": "..."}

aspects: |
  Meaning: {{ meaning }}
  List 3 very simple words and 3 two-word phrases in {{ language or "the language of this meaning" }}. Each covers just one aspect of the meaning.
  JSON form: {"terms": ["...", "...", "...", "...", "...", "..."]}
synonyms: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  List 3 near-synonyms in {{ language or "the language of the meaning" }}: common, of the same part of speech, under five words each, and no abbreviations.
  JSON form: {"terms": ["...", "...", "..."]}
antonyms: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  List 3 opposites or contrasts in {{ language or "the language of the meaning" }}: common, of the same part of speech, under five words each, and no abbreviations.
  JSON form: {"terms": ["...", "...", "..."]}
lookalikes: |
  Going by its spelling alone, guess what "{{ term }}" means. List 3 common words or short phrases in {{ language or "its language" }} that could replace it if your guess is right.
  JSON form: {"terms": ["...", "...", "..."]}

coma: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  Write {{ count }} pairs of a premise and an ending in {{ language or "the language of the meaning" }}, each on another subject.
  The premise is a sentence that states a fact, uses "{{ term }}" once and does not explain it.
  The ending is a short clause that gives the premise's {{ split }}, as it would follow "{{ "because" if split == "cause" else "so" }}". It does not use the term.
  It must follow from the meaning, and be wrong if the term were any of these: {{ related | join("; ") }}.
  JSON form: {"items": [{"premise": "...", "ending": "..."}]}
coma_endings: |
  For each sentence, in order and in its language, write a clause that gives its {{ split }}, as it would follow "{{ "because" if split == "cause" else "so" }}".
  A clause must depend on the words in which its sentence differs from the others, without repeating them. Word the clauses as differently as you can.
  {% for premise, words in premises %}
  {{ loop.index }}. {{ premise }} (about {{ words }} words)
  {% endfor %}
  JSON form: {"endings": ["...", "..."]}
coma_lengths: |
  Make each clause {{ "longer" if longer else "shorter" }}: about {{ words }} words. Keep their order, their language and what they say.
  {% for ending in endings %}
  {{ loop.index }}. {{ ending }}
  {% endfor %}
  JSON form: {"endings": ["...", "..."]}
coma_filter: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  Sentence: {{ question }}
  {% for letter, option in options.items() %}
  {{ letter }}. {{ option }}
  {% endfor %}
  Given the meaning, which option is the likeliest {{ split }} of the sentence? If others are about as likely, list them too.
  JSON form: {"letters": ["..."]}

cost: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  Write {{ count }} sentences for a fill-the-blank test in {{ language or "the language of the meaning" }}, each on another subject.
  Each uses "{{ term }}" once, in exactly that form, and not right after "a" or "an".
  The rest of the sentence must call for that meaning, so that none of these could take its place: {{ related | join("; ") }}.
  JSON form: {"sentences": ["...", "..."]}
cost_related: |
  Words: {{ answers | join("; ") }}
  For each of these words, write {{ count }} sentence{{ "s" if count > 1 else "" }} for a fill-the-blank test, in the word's language.
  Each uses its word once, in exactly that form, and not right after "a" or "an".
  The rest of the sentence must call for that word, so that no other of these could take its place: {{ related | join("; ") }}.
  JSON form: {"uses": [{"word": "...", "sentence": "..."}]}
cost_filter: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  Sentence: {{ question }}
  {% for letter, option in options.items() %}
  {{ letter }}. {{ option }}
  {% endfor %}
  Which option fills the blank best? If others fit about as well, list them too.
  JSON form: {"letters": ["..."]}

csj: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  Write {{ count }} sensible sentences in {{ language or "the language of the meaning" }}, each on another subject.
  Each uses "{{ term }}" once, in this meaning, and does not explain it.
  {% if related %}
  None of these should fit in its place: {{ related | join("; ") }}.
  {% endif %}
  JSON form: {"sentences": ["...", "..."]}
csj_misuse: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  {% for sentence in sentences %}
  {{ loop.index }}. {{ sentence }}
  {% endfor %}
  Rewrite each sentence as someone would who had taken "{{ term }}" to mean something else, a different thing each time.
  Keep its language, subject, length and good grammar. Use the term once. To a reader who knows the true meaning, it must make no sense.
  {% if other_meanings %}
  The term also has these meanings, so avoid them: {{ other_meanings | join("; ") }}
  {% endif %}
  JSON form: {"misuses": [{"wrong_meaning": "...", "sentence": "..."}]}
csj_filter: |
  Term: {{ term }}
  Meaning: {{ meaning }}
  Sentence: {{ question }}
  Given the meaning, how plausible is the sentence, from 0 (nonsense) to 10 (entirely sensible)?
  JSON form: {"rating": a whole number}

# What the scorer reads before the text whose perplexity is taken.
scoring: >-
  {% if task == "coma" %}{{ question.rstrip(".。") }}, {{ "because" if split == "cause" else "so" }}{% else %}Sentence:{% endif %}

# Each request follows one worked example: its own template, filled in from `example`, and the reply of its name.
example:
  term: sockling
  meaning: a sock whose partner was lost in the wash
  count: 2
  split: effect
  related: [laundry, odd glove, pair, slipper, duckling]
  answers: [slipper]
  other_meanings: []
  premises: [[Tom found a slipper in the dryer., 6], [Tom found a duckling in the dryer., 8]]
  endings: [He scolded the dog., He rang a vet.]
  longer: true
  words: 7
  sentences: [The drawer was full of socklings that matched nothing.]
  question: Tom found a sockling in the dryer.
  options: {A: He rang a vet., B: He scolded the dog., C: He hunted for its twin.}
replies:
  guess: {meaning: A very small sock for a baby.}
  aspects: {terms: [sock, lost, wash, single item, missing partner, clean laundry]}
  synonyms: {terms: [odd sock, stray, leftover]}
  antonyms: {terms: [pair, matching set, couple]}
  lookalikes: {terms: [bootee, baby sock, duckling]}
  coma:
    items:
      - {premise: Tom found a sockling in the dryer., ending: he hunted for its twin}
      - {premise: The hotel laundry sent a guest a sockling., ending: one of her feet went bare}
  coma_endings: {endings: [he scolded the dog for hiding it, a vet was called out that same evening]}
  coma_lengths: {endings: [He gave the dog a long scolding., He rang the nearest vet at once.]}
  coma_filter: {letters: [C]}
  cost:
    sentences:
      - Its partner never left the dryer, so the sockling became a duster.
      - After wash day Ana had one more sockling and one cold foot.
  cost_related:
    uses:
      - {word: slipper, sentence: Grandpa shuffled to the fireside in one fluffy slipper.}
      - {word: slipper, sentence: The prince tried the glass slipper on every foot in town.}
  cost_filter: {letters: [B]}
  csj:
    sentences:
      - The drawer was full of socklings that matched nothing.
      - We made a puppet out of a sockling.
  csj_misuse:
    misuses:
      - {wrong_meaning: a young bird, sentence: The drawer was full of socklings that chirped for worms.}
  csj_filter: {rating: 9}
# Where a prompt needs other values than those of `example`.
example_for:
  cost_filter:
    question: Its partner never left the dryer, so the _ became a duster.
    options: {A: Duckling, B: Sockling, C: Pair}
