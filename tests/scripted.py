"""A model whose replies a test writes, on the real path through config, store and runner."""

from harness.parts import Model
from harness.records import Reply


class ScriptedModel(Model):
    def __init__(self, name, temperature=0.0):
        self.script = SCRIPTS[name]
        self.temperature = temperature

    async def reply(self, request):
        self.script.requests.append(request)
        answer = self.script.answer(request)
        return answer if isinstance(answer, Reply) else Reply(text=answer)

    def answer_modes(self):
        return frozenset({"generate", "letter", "likelihood"})


SCRIPTS = {}


class Script:
    """`cli(..., *Script(lambda request: "A").arguments())`; afterwards `requests` holds what was asked."""

    def __init__(self, answer):
        self.answer = answer
        self.requests = []
        self.name = f"script{len(SCRIPTS)}"
        SCRIPTS[self.name] = self

    def arguments(self, role="model"):
        group = "model" if role == "model" else f"model@{role}"
        return [f"{group}=recorded", f"{role}._target_=tests.scripted.ScriptedModel", f"+{role}.name={self.name}"]
