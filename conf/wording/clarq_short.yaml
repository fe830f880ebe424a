# For a very small provider that decides by likelihood: short English questions on the last turn alone.
defaults:
  - clarq
  - _self_

en:
  related: |
    Task: {{ goal }}. {{ opening }}

    Message: {{ turn }}

    Is the message related to the task?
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
