# Jinja templates for NewTerm. Under prompt.answer=likelihood, `options` is empty for COMA and COST.
# The worked examples are model-written, on terms that are in no benchmark.

coma:
  system: &choice_system >-
    Reply with {{ "the letter of the best option" if options else "the answer" }} and nothing else.
  meaning: &meaning >-
    Here "{{ term }}" means: {{ meaning }}{{ "" if meaning[-1] in ".!?”。" else "." }}
  # Opens the question under RAG, and with no passages under NAMED. `instruction` is the system text.
  passages: &passages |
    "{{ term }}" is a new term.
    {% if passages %}
    These passages may bear on it:
    {% for passage in passages %}
    - {{ passage.titled }}
    {% endfor %}
    {% endif %}
    Keep the term "{{ term }}" in mind. {{ instruction }}
  templates:
    - question: |
        Exercise: finish the thought.
        {{ question.rstrip(".。") }}, {{ "because" if split == "cause" else "so" }}...
        {% for label, option in options %}
        {{ label }}. {{ option }}
        {% endfor %}
        Answer:
    - question: |
        {{ question }}
        I can't decide. What is the likeliest {{ split }} of this?
        {% for label, option in options %}
        {{ label }}. {{ option }}
        {% endfor %}
        Answer:
    - question: |
        {{ question }} {{ "The reason for this is that" if split == "cause" else "What follows from this is that" }}...
        Give the best ending.
        {% for label, option in options %}
        {{ label }}. {{ option }}
        {% endfor %}
        Answer:
  shots:
    # quillet: the last, unwanted piece of food on a shared plate
    - question: The waiter found a quillet on our table again.
      split: cause
      options:
        - one of us had dropped a pen.
        - nobody would take the last piece.
        - a bird had flown in at the door.
        - we had left him a generous tip.
      gold: B
    # brask: to wake up just before the alarm rings
    - question: Ines brasks every working day.
      split: effect
      options:
        - her skin has turned brown.
        - her colleagues find her rude.
        - her boots are always muddy.
        - her alarm never gets to ring.
      gold: D
    # porch tide: a pile of delivered parcels
    - question: A porch tide blocked our front door.
      split: cause
      options:
        - we had ordered too much online.
        - the river had burst its banks.
        - it had snowed all through the night.
        - the neighbours had all come to visit.
      gold: A
    # ladder: to pass clothes down to younger children
    - question: The family ladders all its winter coats.
      split: effect
      options:
        - the coats hang high on the wall.
        - the coats are full of long holes.
        - the youngest never gets a new one.
        - the shop pays them for each one.
      gold: C
    # velm: pleasantly cool, of a pillow or sheet
    - question: The pillow felt velm at last.
      split: cause
      options:
        - it had been filled with feathers.
        - she had turned it to the cool side.
        - it had been washed in lavender.
        - the cat had been sleeping on it.
      gold: B

cost:
  system: *choice_system
  meaning: *meaning
  passages: *passages
  templates:
    - question: |
        {{ question }}
        What should replace the _ in this sentence?
        {% for label, option in options %}
        {{ label }}. {{ option }}
        {% endfor %}
        Answer:
    - question: |
        {{ question }} What does the _ stand for?{% for label, option in options %} {{ label }}. {{ option }}{{ "" if loop.last else "," }}{% endfor +%}
        Answer:
    - question: |
        Fill in the blank.
        {{ question }}
        {% for label, option in options %}
        {{ label }}. {{ option }}
        {% endfor %}
        Answer:
  shots:
    - question: Everyone was too polite to eat the _, so it went cold on the platter.
      options: [Menu, Napkin, Quillet, Recipe]
      gold: C
    - question: On holiday I switch off the alarm and _ until noon.
      options: [Doze, Brask, Commute, Wake]
      gold: A
    - question: After the online sale, the courier left a whole _ outside our house.
      options: [Flood plain, Doormat, Heat wave, Porch tide]
      gold: D
    - question: We _ the old coats to strangers for a small profit.
      options: [Ladder, Sell, Lend, Donate]
      gold: B
    - question: On hot nights, nothing soothes me like a _ pillow against my cheek.
      options: [Heated, Prickly, Velm, Stale]
      gold: C

csj:
  system: Reply with {{ labels[0] }} or {{ labels[1] }} and nothing else.
  meaning: *meaning
  passages: *passages
  templates:
    - labels: ["YES", "NO"]
      question: |
        Is this sentence coherent and in line with common knowledge?
        {{ question }}
        Answer:
    - labels: [Correct, Incorrect]
      question: |
        {{ question }}
        Is that sentence sensible and grammatical?
        Answer:
    - labels: [Acceptable, Unacceptable]
      question: |
        A sentence that fits common sense is Acceptable; any other is Unacceptable.
        {{ question }}
        Answer:
  shots:
    - question: We tossed a coin to settle who would eat the quillet.
      gold: true
    - question: He brasked this morning, so he slept through the alarm and missed his train.
      gold: false
    - question: The porch tide seeped under the door and soaked the carpet.
      gold: false
    - question: With four sons, they save money by laddering every school jacket.
      gold: true
    - question: She flipped the pillow to find its velm side.
      gold: true
