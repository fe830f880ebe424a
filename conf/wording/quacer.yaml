# Jinja templates for QuaCer-C. `blocks` holds (entity, text) and `synonyms` holds (alias, usual name).
# `options` is empty under task.free_text and prompt.answer=likelihood.
# The worked examples are model-written, about things that do not exist.

quacer: &section
  system: >-
    Use the text to follow the chain of relations to its end.
    Reply with only {{ "the number of the right option" if options else "the name that you reach" }}.
  templates:
    - question: |
        {% for entity, text in blocks %}
        {{ entity }}: {{ text }}
        {% endfor %}
        {% for alias, name in synonyms %}
        "{{ alias }}" means "{{ name }}".
        {% endfor %}

        Chain: {{ question }}
        {% for label, option in options %}
        {{ label }}. {{ option }}
        {% endfor %}
        Answer:
  shots:
    - &ferry
      blocks:
        - [Teal Ferry, The Teal Ferry sails from Obbery. It was built by Hask Yard.]
        - [Hask Yard, Hask Yard was founded by Una Prell and has its office in Crome.]
      synonyms: [[maker, builder]]
      question: Teal Ferry -> (maker) -> (founder) -> ?
      options: [Hask Yard, Crome, Una Prell, Obbery]
      labels: &labels ["1", "2", "3", "4"]
      gold: "3"
    - &poet
      blocks:
        - [Ivo Stell, "Ivo Stell, a pupil of Mara Quoin, was born in Addle and wrote Salt Hours for the Lamp Press."]
      synonyms: []
      question: Ivo Stell -> (teacher) -> ?
      options: [Mara Quoin, Salt Hours, Lamp Press, Addle]
      labels: *labels
      gold: "1"
    - &choir
      blocks:
        - [Ren Tolly, Ren Tolly plays the horn.]
        - [Fennick, Fennick lies on the river Ush.]
        - [Ninth Bell, Ninth Bell is a band. Its members are Ren Tolly and Pia Garn.]
        - [Pia Garn, Pia Garn grew up in Fennick.]
      synonyms: []
      question: Ninth Bell -> (member) -> (home town) -> (river) -> ?
      options: [Ren Tolly, Fennick, Pia Garn, Ush]
      labels: *labels
      gold: "4"
    - &tower
      blocks:
        - [Gull Tower, Gull Tower was designed by Edda Voy. It stands in Marl.]
        - [Marl, Marl is the largest port of Ostrey. Its mayor is Tam Wick.]
      synonyms: [[the Needle, Gull Tower]]
      question: the Needle -> (location) -> (mayor) -> ?
      options: [Edda Voy, Tam Wick, Ostrey, Marl]
      labels: *labels
      gold: "2"
    - &mill
      blocks:
        - [Corve Mills, Corve Mills weaves linen in Sallow. It belongs to the Bray Group.]
        - [Bray Group, The Bray Group is led by Noll Esker from Dunmere.]
      synonyms: []
      question: Corve Mills -> (owner) -> (director) -> ?
      options: [Dunmere, Bray Group, Noll Esker, Sallow]
      labels: *labels
      gold: "3"

quacer_free_text:
  <<: *section
  shots:
    - {<<: *ferry, options: [], labels: [], gold: Una Prell}
    - {<<: *poet, options: [], labels: [], gold: Mara Quoin}
    - {<<: *choir, options: [], labels: [], gold: Ush}
    - {<<: *tower, options: [], labels: [], gold: Tam Wick}
    - {<<: *mill, options: [], labels: [], gold: Noll Esker}

# The sentence that task.state_relations adds to the head's text.
quacer_fact: '{{ head }} has the relation "{{ relation }}" to {{ tail }}.'
