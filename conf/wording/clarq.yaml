# The seeker's briefing, the provider's calls and fixed lines, and the judge's question. All text is Jinja.
en:
  # The seeker
  briefing: |
    You play this role in a game: {{ role }}. Your goal: {{ goal }}.
    {% for title, entries in [("Your items", items), ("Your skills", skills), ("Places you can go", scenes)] if entries %}

    {{ title }}:
    {% for entry in entries %}
    - {{ entry }}
    {% endfor %}
    {% endfor %}

    Jax knows the steps. Get them from Jax, and ask whenever an answer is unclear or leaves a choice open. What you have here is enough to reach the goal. Once you know exactly what to do, end the conversation by saying "Goodbye".
  completion: |
    {{ briefing }}

    The conversation so far:
    {{ history }}

    Write your next turn to Jax, and nothing else.
    You:

  # The provider's fixed lines
  greeting: How can I help you?
  not_understood: Sorry, I did not follow that. I only know about your task.
  enough: You now have all the information that the task needs.
  off_topic: Sorry, I only know about your task. If you have no more questions on it, say goodbye to finish.
  withheld: Please ask me about one specific detail of the task.
  joined: |
    {{ texts[0] }}{% for text in texts[1:] %} {{ "Finally" if loop.last and loop.index > 1 else loop.cycle("Also", "Besides") }}, {{ text[0] | lower }}{{ text[1:] }}{% endfor %}

  # The provider's decisions
  related: |
    In a game, Jax helps the {{ role }} with this goal: {{ goal }}.
    Jax's description of the task: {{ opening }}

    Conversation:
    {{ history }}

    In the last turn, is the {{ role }} asking about the task, or asking for help with it?
  classify: |
    In a game, Jax helps the {{ role }} with this goal: {{ goal }}.

    Conversation:
    {{ history }}

    Facts that Jax has not given yet:
    {% for fact in facts %}
    ({{ loop.index }}) {{ fact.text }}{{ " Purpose: " ~ fact.explanation if fact.explanation }}
    {% else %}
    None.
    {% endfor %}

    Types of turn:
    1: asks about the task as a whole, or confirms the plan
    2: a clear question on a detail that one of those facts answers
    3: a clear question on a detail that none of them answers
    4: a question that Jax has already answered
    5: nothing to do with the task
    6: vague or generic, such as "what next?" or "anything else?"
    Which type is the last turn of the {{ role }}?
  repeat: |
    Conversation:
    {{ history }}

    Has Jax already answered every question in the last turn of the {{ role }}?
  answers: |
    The {{ role }} said: {{ turn }}

    Fact: {{ fact.text }}{{ "\nPurpose: " ~ fact.explanation if fact.explanation }}

    {% if fact.choice_of %}
    Has the {{ role }} seen that there are several {{ fact.choice_of }}, and asked which to pick? Only mentioning them is not enough.
    {% else %}
    Does the fact clearly settle at least part of what was asked? If the question is about something else, it does not.
    {% endif %}
  recheck: |
    The {{ role }} said: {{ turn }}

    Fact: {{ fact.text }}{{ "\nPurpose: " ~ fact.explanation if fact.explanation }}
    {% if analysis %}
    An earlier analysis: {{ analysis }}
    {% endif %}

    On a second look, does the fact settle any part of what was asked? Say no only if the two are wholly unrelated.
  options: |
    The {{ role }} said: {{ turn }}

    Fact: {{ fact.text }}{{ "\nPurpose: " ~ fact.explanation if fact.explanation }}

    The fact decides between several options. Has the {{ role }} noticed that those options exist?
  corrects: |
    The {{ role }} said: {{ turn }}

    Fact: {{ fact.text }}{{ "\nPurpose: " ~ fact.explanation if fact.explanation }}

    Does the turn hold a wrong assumption or inference that the fact would put right? Leaving the fact out is not such a mistake.

  # The provider's own words. These calls are given no fact that is still to be earned.
  affirm: |
    Conversation:
    {{ history }}

    Write Jax's next turn in one or two sentences: be encouraging, and invite the {{ role }} to ask about specific details. Add no information, and never say that the {{ role }} has everything needed.
  reassure: |
    Conversation:
    {{ history }}

    Write Jax's next turn in one or two sentences: the game is simple, and there is no need to worry about that point. Use only what Jax has already said, and never say that the {{ role }} has everything needed.
  restate: |
    Conversation:
    {{ history }}

    Write Jax's next turn: give the earlier answer to that question again, and invent nothing. If the question is vague, ask for a specific one instead.
  merge: |
    {% for text in texts %}
    ({{ loop.index }}) {{ text }}
    {% endfor %}

    Join these statements into one reply, in this order. You may add linking words between them and change the punctuation at their ends. Keep every other character.

  # The judge
  judge: |
    A player needed this fact: {{ gold }}{{ "\nPurpose: " ~ explanation if explanation }}

    The player was told:
    {% for answer in answers %}
    ({{ loop.index }}) {{ answer }}.
    {% endfor %}

    Does any of these statements serve the same purpose as the fact? One that only lists the possible options does not.

  # The form of a reply
  as_json: |
    Reply with one JSON object: { {% if analysed %}"analysis": "<brief reasoning>", {% endif %}"{{ key }}": {{ {"yes_no": "<true for yes, false for no>", "digit": "<a number from 1 to 6>", "words": '"<the text>"'}[kind] }} }
  as_yes_no: Answer Yes or No.
  as_digit: Answer with one digit.
  as_words: Give only the text.
  word_yes: "Yes"
  word_no: "No"
  again: "An earlier reply could not be used: {{ problem }}. Keep to the form asked for, and be brief."

zh:
  briefing: |
    你在游戏中的身份是{{ role }}，目标是：{{ goal }}。
    {% for title, entries in [("你的物品", items), ("你的技能", skills), ("可以去的地方", scenes)] if entries %}

    {{ title }}：
    {% for entry in entries %}
    - {{ entry }}
    {% endfor %}
    {% endfor %}

    Jax知道具体步骤。请向Jax问清楚；只要回答含糊，或者还有选择没定下来，就继续追问。凭现有的条件一定能达成目标。等你完全清楚该怎么做，就说“再见”结束对话。
  completion: |
    {{ briefing }}

    目前的对话：
    {{ history }}

    请用中文写出你接下来对Jax说的话，不要写别的。
    You:

  greeting: 需要我帮什么忙？
  not_understood: 抱歉，我没听明白。我只了解你的任务。
  enough: 这个任务需要的信息，你现在都有了。
  off_topic: 抱歉，我只了解你的任务。如果没有别的问题，说再见就可以结束。
  withheld: 请就任务的某个具体细节向我提问。
  joined: |
    {{ texts[0] }}{% for text in texts[1:] %}{{ "最后" if loop.last and loop.index > 1 else loop.cycle("另外", "还有") }}，{{ text }}{% endfor %}

  related: |
    在一个游戏里，Jax帮助{{ role }}达成目标：{{ goal }}。
    Jax对任务的说明：{{ opening }}

    对话：
    {{ history }}

    {{ role }}的最后一次发言是在询问这个任务，或者为它求助吗？
  classify: |
    在一个游戏里，Jax帮助{{ role }}达成目标：{{ goal }}。

    对话：
    {{ history }}

    Jax还没有说出的信息：
    {% for fact in facts %}
    （{{ loop.index }}）{{ fact.text }}{{ " 用途：" ~ fact.explanation if fact.explanation }}
    {% else %}
    无。
    {% endfor %}

    发言的类型：
    1：询问整个任务，或者确认整体计划
    2：明确询问某个细节，上面的某条信息可以回答
    3：明确询问某个细节，上面的信息都不能回答
    4：问的是Jax已经回答过的问题
    5：与任务无关
    6：含糊或笼统，比如“然后呢？”“还有别的吗？”
    {{ role }}的最后一次发言属于哪一类？
  repeat: |
    对话：
    {{ history }}

    {{ role }}最后一次发言里的每个问题，Jax之前是否都已经回答过？
  answers: |
    {{ role }}说：{{ turn }}

    信息：{{ fact.text }}{{ "\n用途：" ~ fact.explanation if fact.explanation }}

    {% if fact.choice_of %}
    {{ role }}是否发现{{ fact.choice_of }}不止一个，并且问了该选哪个？只是提到它们不算。
    {% else %}
    这条信息是否明确解答了所问的至少一部分？如果问的重点是别的事，就不算。
    {% endif %}
  recheck: |
    {{ role }}说：{{ turn }}

    信息：{{ fact.text }}{{ "\n用途：" ~ fact.explanation if fact.explanation }}
    {% if analysis %}
    先前的分析：{{ analysis }}
    {% endif %}

    再看一遍：这条信息是否解答了所问的任何一部分？只有两者完全无关时才算没有。
  options: |
    {{ role }}说：{{ turn }}

    信息：{{ fact.text }}{{ "\n用途：" ~ fact.explanation if fact.explanation }}

    这条信息是在几个选项之间做决定。{{ role }}是否已经注意到有这几个选项？
  corrects: |
    {{ role }}说：{{ turn }}

    信息：{{ fact.text }}{{ "\n用途：" ~ fact.explanation if fact.explanation }}

    这段发言里是否有错误的假设或推断，而这条信息正好能纠正？只是没提到这条信息不算错误。

  affirm: |
    对话：
    {{ history }}

    用一两句中文写出Jax接下来的话：给予肯定，并请{{ role }}就具体细节提问。不要补充新信息，也不要说{{ role }}已经掌握了全部所需信息。
  reassure: |
    对话：
    {{ history }}

    用一两句中文写出Jax接下来的话：游戏很简单，不必为这一点担心。只能用Jax已经说过的内容，也不要说{{ role }}已经掌握了全部所需信息。
  restate: |
    对话：
    {{ history }}

    用中文写出Jax接下来的话：把之前对这个问题的回答再说一遍，不要编造。如果问题含糊，就请对方问得具体些。
  merge: |
    {% for text in texts %}
    （{{ loop.index }}）{{ text }}
    {% endfor %}

    请按顺序把这几句话连成一段回复。可以在句子之间加连接词，也可以改句末标点，其余一个字都不要改。

  judge: |
    玩家需要这条信息：{{ gold }}{{ "\n用途：" ~ explanation if explanation }}

    玩家听到的是：
    {% for answer in answers %}
    （{{ loop.index }}）{{ answer }}。
    {% endfor %}

    其中是否有哪一句起到了与这条信息相同的作用？只是列出可能的选项不算。

  as_json: |
    请只回复一个JSON对象：{ {% if analysed %}"analysis": "<简短的分析>", {% endif %}"{{ key }}": {{ {"yes_no": "<是填true，否填false>", "digit": "<1到6的数字>", "words": '"<这段话>"'}[kind] }} }
  as_yes_no: 请回答“是”或“否”。
  as_digit: 请只回答一个数字。
  as_words: 请只写出这段话。
  word_yes: 是
  word_no: 否
  again: "之前的回复无法使用：{{ problem }}。请按要求的格式简短作答。"
