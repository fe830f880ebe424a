"""Translations of the questions by the run's model. It is never told the gold."""

from collections.abc import Iterable, Iterator, Mapping

from harness.models.stored import StoredModel
from harness.parts import release_models
from harness.progress import each
from harness.records import Request, Run, Status
from harness.review.benchmark import Question
from harness.review.desk import Translations
from harness.runs.context import Context
from harness.runs.dry_run import Estimate, estimating, present_plan
from harness.templating import render
from harness.thinking import final_answer


class Translator:
    def __init__(self, questions: Iterable[Question], language: str, prompts: Mapping[str, str]) -> None:
        self._label = f"into {language}"
        self._wanted: dict[tuple[str, str], tuple[str, Request]] = {}
        for question in questions:
            for kind, text in _texts(question):
                prompt = render(
                    prompts[kind], text=text, term=question.term, meaning=question.meaning, language=language
                )
                self._wanted[question.key, text] = kind, Request(messages=({"role": "user", "content": prompt},))
        # Equal requests, as for a meaning that three tasks share, are one call to the stored model.
        self._requests = [request for _, request in self._wanted.values()]

    def estimate(self, run: Run) -> None:
        async def count(models: Mapping[str, StoredModel]) -> Mapping[str, Estimate]:
            estimates = estimating(run, models)
            await each(self._label, models["model"].reply, self._requests)
            return estimates

        present_plan(run, Context(run).call(count))

    def translate(self, run: Run) -> Translations:
        replies = Context(run).ask("model", self._requests, self._label)
        release_models()  # the site may run for days
        translations = {}
        for (place, (kind, _)), reply in zip(self._wanted.items(), replies, strict=True):
            text = final_answer(reply.text)
            # A translator that fills in the blank would answer the question for the reviewer.
            if reply.status is Status.OK and text and (kind != "blank" or "_" in text):
                translations[place] = text
        missing = len(replies) - len(translations)
        run.metrics |= {"translated": len(translations), "untranslated": missing}
        if missing:
            run.notes.append(
                f"{missing:,} of {len(replies):,} texts have no translation: "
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
