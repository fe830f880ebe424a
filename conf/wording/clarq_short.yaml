# For a very small provider that decides by likelihood: short English questions on the last turn alone.
defaults:
  - clarq
  - _self_

en:
  related: |
    Task: {{ goal }}. {{ opening }}

    Message: {{ turn }}

    Is the message related to the task?
  classify: |
    Types of message:
    1: confirms a whole plan
    2: asks about a detail of the task
    3: asks about another detail
    4: repeats an earlier question
    5: off topic
    6: vague

    Task: {{ goal }}.
    Message: {{ turn }}
    Which type is the message?
  repeat: |
    Question: {{ turn }}

    Text: {% for line in history.splitlines() if line.startswith("Jax: ") %}{{ line[5:] }} {% endfor %}


    Does the text give a specific answer to the question?
  answers: |
    Question: {{ turn }}

    Fact: {{ fact.text }}

    Does the fact answer the question, or a part of it?
  recheck: |
    Question: {{ turn }}

    Fact: {{ fact.text }}

    Is the fact about what the question asks?
  options: |
    Message: {{ turn }}

    Fact: {{ fact.text }}

    Does the message mention the choice that the fact decides?
  corrects: |
    Message: {{ turn }}

    Fact: {{ fact.text }}

    Does the message contradict the fact?
  as_yes_no: ""
