"""The sentences of seeker, provider and judge, in one language."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harness.errors import require
from harness.tasks.clarq.quest import Language
from harness.templating import render


@dataclass(frozen=True)
class Wording:
    sections: Mapping[str, Any]
    language: Language

    def say(self, name: str, /, **variables: Any) -> str:
        section = self.sections.get(self.language)
        source = section.get(name) if isinstance(section, dict) else None
        require(
            isinstance(source, str),
            f"The wording has no text for {self.language}.{name}. Start from wording=clarq, which has them all.",
        )
        return render(str(source), **variables)
