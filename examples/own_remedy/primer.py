"""A remedy of your own. This one puts the meanings of all the terms at the top of every prompt."""

from dataclasses import dataclass, replace

from harness.adapt.remedy import Remedy, RemedyInput, Treatment
from harness.prompts.templated import TemplatedPrompt


@dataclass
class Primer(Remedy):
    name = "Primer"
    description = "the whole glossary is in the prompt"

    heading: str

    def adapt(self, lesson: RemedyInput) -> Treatment:
        lines = [self.heading, *(f"{sense.term}: {sense.meaning}" for sense in lesson.senses)]
        return Treatment(prompt={"_target_": "primer.PrimedPrompt", "primer": "\n".join(lines)})


@dataclass(kw_only=True)
class PrimedPrompt(TemplatedPrompt):
    primer: str

    def request(self, item, history=()):
        request = super().request(item)
        first, *rest = request.messages
        return replace(request, messages=({**first, "content": f"{self.primer}\n\n{first['content']}"}, *rest))
