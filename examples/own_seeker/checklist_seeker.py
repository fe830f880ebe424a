from dataclasses import dataclass

from harness.tasks.clarq.seeker import Seeker


@dataclass(kw_only=True)
class ChecklistSeeker(Seeker):
    """Has the model list what is still unclear, before each turn."""

    reminder: str

    async def speak(self, briefing, history, ask):
        messages = self.messages(briefing, history)
        question = {"role": "user", "content": self.reminder}
        doubts = await ask([*messages, question])
        notes = {"role": "assistant", "content": doubts}
        return await ask([*messages, question, notes, {"role": "user", "content": "Now speak to Jax."}])
