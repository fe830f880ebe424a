"""Translations of the questions by the run's model. It is never told the gold."""

from collections.abc import Iterable, Iterator, Mapping

from harness.asking import ask
from harness.models.local import weights
from harness.prompts.jinja import render
from harness.records import Request, Run, Status
from harness.review.benchmark import Question
from harness.review.desk import Translations
from harness.thinking import final_answer


def translate(run: Run, questions: Iterable[Question], language: str, wording: Mapping[str, str]) -> Translations:
    wanted = {
        (question.key, text): (
            kind,
            render(wording[kind], text=text, term=question.term, meaning=question.meaning, language=language),
        )
        for question in questions
        for kind, text in _texts(question)
    }
    prompts = list(dict.fromkeys(prompt for _, prompt in wanted.values()))
    requests = [Request(messages=({"role": "user", "content": prompt},)) for prompt in prompts]
    replies = dict(zip(prompts, ask(run, run.config, "model", f"into {language}", requests), strict=True))
    weights.release()  # the site may run for days
    translations = {}
    for place, (kind, prompt) in wanted.items():
        reply = replies[prompt]
        text = final_answer(reply.text)
        # A translator that fills in the blank would answer the question for the reviewer.
        if reply.status is Status.OK and text and (kind != "blank" or "_" in text):
            translations[place] = text
    run.metrics |= {"translated": len(translations), "untranslated": len(wanted) - len(translations)}
    if missing := len(wanted) - len(translations):
        run.notes.append(
            f"{missing:,} of {len(wanted):,} texts have no translation: "
            "the reply was empty, refused or cut off (see model.max_tokens), or it lost the blank."
        )
    return translations


def _texts(question: Question) -> Iterator[tuple[str, str]]:
    """Each text to translate, after the name of the prompt for it."""
    yield "plain", question.meaning
    yield "blank" if question.task == "cost" else "with_term", question.text
    for option in () if question.task == "csj" else question.options:
        if _folded(option) not in map(_folded, [question.term, *question.term.split("|")]):
            yield "plain", option


def _folded(term: str) -> str:
    return term.strip().casefold().replace("’", "'")
