"""Lookup as a remedy: add the meanings of the glossary's terms that a request holds."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from time import monotonic

from pydantic import NonNegativeInt

from harness.adapt.remedy import Outcome, Remedy, RemedyInput, Treatment, deploy_folder
from harness.data import terms
from harness.errors import require
from harness.money import likely_tokens
from harness.money import shown as money
from harness.prompts.glossary import GlossaryPrompt
from harness.records import Item, Message
from harness.serial import utf8, write_jsonl, write_whole
from harness.tasks.items import term_key
from harness.templating import render

WHOLE = "GLOSSARY"
_USAGE = """\
Copy this folder into your program, and run `pip install jinja2 pystemmer regex`.

```python
from lookup import with_meanings

messages = with_meanings([{{"role": "user", "content": "Your request"}}], at="{at}")
```

Send `messages` to the model as usual. `glossary.jsonl` holds the terms, and `meaning.jinja` words
each meaning. Both are read on the first call. If you edit them, save them as UTF-8.
"""


@dataclass(kw_only=True)
class GlossaryLookup(Remedy):
    name = "Lookup"
    shows_meanings = True
    description = "the meanings of the glossary's terms that the request holds"

    whole_glossary: NonNegativeInt

    def check(self, lesson: RemedyInput) -> None:
        for kind in dict.fromkeys(question.kind for question in lesson.questions):
            section = lesson.ctx.settings.wording.get(kind, {})
            require("meaning" in section, f"Lookup needs the key `meaning` in wording.{kind}.")

    def rehearse(self, lesson: RemedyInput) -> Outcome:
        return self.adapt(lesson)

    def adapt(self, lesson: RemedyInput) -> Outcome:
        started, items = monotonic(), lesson.ctx.dataset.items
        file = _deployed(lesson, deploy_folder(lesson.run, self.name))
        settings = {"_target_": f"{GlossaryPrompt.__module__}.GlossaryPrompt", "glossary": str(file)}
        treatment = Treatment(prompt=settings | {"name": self.name})
        prompt = _prompt(lesson, treatment)
        found = [prompt.found(item) for item in items]
        hits, sought = list(map(bool, found)), "a term"
        if lesson.names_terms:
            asked_terms = (term_key(item.fields["term"]) for item in items)
            hits = [term in _keys(entries) for term, entries in zip(asked_terms, found, strict=True)]
            sought = "the question's own term"
        seconds = monotonic() - started
        lesson.run.metrics |= {"lookup/found": fmean(hits), "lookup/meanings": fmean(map(len, found))}
        lesson.run.notes.append(
            f"Lookup finds {sought} in {fmean(hits):.1%} of the requests, "
            f"and adds {fmean(map(len, found)):.1f} meanings to each on average."
        )
        whole = Treatment(prompt=settings | {"name": WHOLE, "whole": True, "meaning_at": "system"})
        return Outcome(
            treatments=[treatment],
            controls={WHOLE: whole} if self.whole_glossary and self._fits(lesson, whole, items) else {},
            seconds=seconds,
            usage=_USAGE.format(at=prompt.meaning_at),
        )

    def _fits(self, lesson: RemedyInput, whole: Treatment, items: Sequence[Item]) -> bool:
        """Notes what the whole glossary costs in every prompt, or why it is not tried."""
        run, model = lesson.run, lesson.ctx.parts.models["model"]
        source = _wording(lesson)
        text = " ".join(render(source, term=sense.term, meaning=sense.meaning) for sense in lesson.glossary)
        run.metrics["glossary/tokens"] = tokens = likely_tokens([Message(role="system", content=text)])
        size = f"The whole glossary takes about {tokens:,} tokens"
        if model.meter.prices.known:
            plain = 1000 * model.meter.prices.cost(tokens, 0)
            cached = plain * (model.meter.prices.cache_write_factor + 999 * model.meter.prices.cache_read_factor) / 1000
            run.metrics |= {"glossary/cost_of_1000": plain, "glossary/cached_cost_of_1000": cached}
            size += f", which cost {money(plain)} for 1,000 requests, or {money(cached)} from a warm prompt cache"
        obstacle = ""
        if tokens > self.whole_glossary:
            obstacle = " To try it in every prompt, raise lookup.whole_glossary."
        elif any((model.room(request.messages) or 0) < 0 for request in map(_prompt(lesson, whole).request, items)):
            obstacle = " It does not fit the model's window, and so is not tried."
        run.notes.append(f"{size}.{obstacle}")
        return not obstacle


def _keys(entries: Sequence[terms.Entry]) -> set[str]:
    """A question names its term with or without the abbreviation."""
    return {term_key(name) for term, _ in entries for name in (term, terms.without_qualifier(term))}


def _wording(lesson: RemedyInput) -> str:
    return lesson.ctx.settings.wording[lesson.questions[0].kind]["meaning"]


def _prompt(lesson: RemedyInput, treatment: Treatment) -> GlossaryPrompt:
    prompt = lesson.ctx.changed({"prompt": lesson.ctx.settings.prompt | treatment.prompt}).parts.prompt
    assert isinstance(prompt, GlossaryPrompt)
    return prompt


def _deployed(lesson: RemedyInput, folder: Path) -> Path:
    """Writes the deploy folder, and returns its glossary file, which the evaluation also reads."""
    shutil.copyfile(terms.__file__, folder / "lookup.py")
    write_whole(folder / "meaning.jinja", utf8(_wording(lesson)))
    rows = ({"term": sense.with_abbreviation or sense.term, "meaning": sense.meaning} for sense in lesson.glossary)
    write_jsonl(file := folder / "glossary.jsonl", rows)
    return file
