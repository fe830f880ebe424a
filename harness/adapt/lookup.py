"""Lookup as a remedy: add the meanings of the glossary's terms that a request holds."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from time import monotonic

import wordfreq
from pydantic import NonNegativeInt, PositiveInt

from harness.adapt.remedy import Outcome, Remedy, RemedyInput, Treatment, deploy_folder
from harness.data import terms
from harness.data.lookup import Meaning
from harness.errors import require
from harness.money import likely_tokens
from harness.money import shown as money
from harness.prompts.glossary import GlossaryPrompt
from harness.records import Config, Item, Message
from harness.serial import utf8, write_jsonl, write_whole
from harness.tasks.items import term_key
from harness.templating import render

WHOLE = "GLOSSARY"
# What each deployed file is called. The names must not clash with the modules of the user's program.
_DEPLOYED = {"data/lookup.py": "lookup.py", "data/terms.py": "lookup_terms.py", "adapt/lookup_service.py": "serve.py"}
_USAGE = """\
Copy this folder's files next to your program, and run `pip install jinja2 pystemmer regex wordfreq`.

```python
from lookup import with_meanings

messages = with_meanings([{{"role": "user", "content": "Your request"}}], at="{at}")
```

Pass the whole chat on every turn, and send `messages` to the model as usual.

From another language, run `pip install waitress` and `python serve.py`. Then POST
`{{"messages": [...], "at": "{at}"}}`, of at most 1 MB, to `http://127.0.0.1:8642`, which returns
`{{"messages": [...]}}`. The service calls no model, so send it no key.

`glossary.jsonl` holds the terms, `meaning.jinja` and `unsure.jinja` word each meaning, and `settings.json` has the
limit on added tokens. All are read on the first call. If you edit them, save them as UTF-8.

To give the model every meaning with no code at all, put `system_prompt.txt` into your system prompt instead.
"""


@dataclass(kw_only=True)
class GlossaryLookup(Remedy):
    name = "Lookup"
    shows_meanings = True
    description = "the meanings of the glossary's terms that the request holds"

    whole_glossary: NonNegativeInt
    max_tokens: PositiveInt | None = None
    language: str | None = None
    unsure_wording: str | None = None

    def check(self, lesson: RemedyInput) -> None:
        known = wordfreq.available_languages("small")
        require(self.language in (None, *known), f"lookup.language must be null or one of {', '.join(sorted(known))}.")
        for source in (self.unsure_wording or "", _wording(lesson)):
            render(source, term="term", meaning="meaning")  # a deployed wording has no other variables
        for kind in dict.fromkeys(question.kind for question in lesson.questions):
            section = lesson.ctx.settings.wording.get(kind, {})
            require("meaning" in section, f"Lookup needs the key `meaning` in wording.{kind}.")

    def rehearse(self, lesson: RemedyInput) -> Outcome:
        return self.adapt(lesson)

    def adapt(self, lesson: RemedyInput) -> Outcome:
        started, items = monotonic(), lesson.ctx.dataset.items
        limits = {"language": self.language, "max_tokens": self.max_tokens}
        file = _deployed(lesson, deploy_folder(lesson.run, self.name), self.unsure_wording or "", limits)
        settings = {"_target_": f"{GlossaryPrompt.__module__}.GlossaryPrompt", "glossary": str(file)}
        treatment = Treatment(prompt=settings | limits | {"name": self.name, "unsure_wording": self.unsure_wording})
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
        text = " ".join(_sentences(lesson))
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


def _keys(meanings: Sequence[Meaning]) -> set[str]:
    """A question names its term with or without the abbreviation."""
    return {term_key(name) for term, *_ in meanings for name in (term, terms.without_qualifier(term))}


def _wording(lesson: RemedyInput) -> str:
    return lesson.ctx.settings.wording.get(lesson.questions[0].kind, {}).get("meaning", "")


def _sentences(lesson: RemedyInput) -> list[str]:
    source = _wording(lesson)
    return [render(source, term=s.with_abbreviation or s.term, meaning=s.meaning) for s in lesson.glossary]


def _prompt(lesson: RemedyInput, treatment: Treatment) -> GlossaryPrompt:
    prompt = lesson.ctx.changed({"prompt": lesson.ctx.settings.prompt | treatment.prompt}).parts.prompt
    assert isinstance(prompt, GlossaryPrompt)
    return prompt


def _deployed(lesson: RemedyInput, folder: Path, unsure_wording: str, limits: Config) -> Path:
    """Writes the deploy folder, and returns its glossary file, which the evaluation also reads."""
    files = {
        "meaning.jinja": _wording(lesson),
        "unsure.jinja": unsure_wording,
        "settings.json": json.dumps(limits),
        "system_prompt.txt": "\n".join(_sentences(lesson)) + "\n",
    }
    for source, name in _DEPLOYED.items():
        code = (Path(__file__).parents[1] / source).read_text("utf-8")
        files[name] = code.replace("harness.data.terms", "lookup_terms").replace("harness.data.lookup", "lookup")
    for name, text in files.items():
        write_whole(folder / name, utf8(text))
    rows = ({"term": sense.with_abbreviation or sense.term, "meaning": sense.meaning} for sense in lesson.glossary)
    write_jsonl(file := folder / "glossary.jsonl", rows)
    return file
