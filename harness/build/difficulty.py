"""Putting each sense's candidates in order of preference, by their perplexity under a local model."""

from collections import defaultdict
from collections.abc import Sequence

from harness.build.asker import ItemWriter
from harness.build.candidates import Candidate
from harness.build.cost import BLANK
from harness.build.settings import Settings
from harness.data.terms import spellings
from harness.models.local import weights
from harness.models.local.checkpoint import locate
from harness.models.local.model import LocalModel
from harness.models.stored import Models
from harness.records import Config, Message, Request, Sense
from harness.settings import instantiate
from harness.templating import render

SCORER = "scorer"
Ranked = dict[Sense, list[Candidate]]


def add_scorer(models: Models, settings: Settings, config: Config) -> None:
    node = {"_target_": "harness.models.local.model.LocalModel", "chat_template": "none", **settings.scorer}
    model = instantiate(node, "build.scorer", {})
    locate(model.name, model.revision, "config.json", "build.scorer.name")  # before anything is paid for
    models.add(SCORER, model, node, resume=config["resume"])


async def ranked(task: str, candidates: Sequence[Candidate], writer: ItemWriter) -> Ranked:
    """The hardest first. With no scorer, in the order written."""
    by_sense: Ranked = defaultdict(list)
    if SCORER in writer.models and candidates:
        surprise = await _surprises(task, candidates, writer)
        candidates = sorted(candidates, key=lambda candidate: -surprise[candidate])
    for candidate in candidates:
        by_sense[candidate.sense].append(candidate)
    if SCORER in writer.models and writer.settings.skip_hardest and task != "cost":
        k = writer.settings.items_per_term
        return {sense: [*reversed(own[: 2 * k]), *own[2 * k :]] for sense, own in by_sense.items()}
    return dict(by_sense)


async def _surprises(task: str, candidates: Sequence[Candidate], writer: ItemWriter) -> dict[Candidate, float]:
    """The logarithm of each one's perplexity."""
    requests = [_request(candidate, writer.settings.prompts["scoring"]) for candidate in candidates]
    replies = await writer.replies(f"{task.upper()} perplexity", [(SCORER, request) for request in requests])
    model = writer.models[SCORER].model
    assert isinstance(model, LocalModel)
    tokenizer = weights.pretrained("AutoTokenizer", model.weights)
    surprises = {}
    for candidate, request, reply in zip(candidates, requests, replies, strict=True):
        before = request.messages[0]["content"]
        tokens = len(tokenizer.tokenize(f"{before} {request.candidates[0]}")) - len(tokenizer.tokenize(before))
        surprises[candidate] = -reply.logprobs[0] / max(1, tokens)
    return surprises


def _request(candidate: Candidate, template: str) -> Request:
    """What is scored: a COMA answer after its premise, or a whole sentence."""
    answer, term = candidate.answer, spellings(candidate.sense.term)[0]
    # Options were capitalised, which inside a sentence would be the surprise.
    as_written = (
        term if candidate.kind == "term" else answer[:1].lower() + answer[1:] if answer[1:].islower() else answer
    )
    text = {"coma": as_written, "cost": candidate.question.replace(BLANK, as_written), "csj": candidate.question}
    before = render(template, task=candidate.task, question=candidate.question, split=candidate.kind)
    return Request(
        messages=(Message(role="user", content=before),),
        candidates=(text[candidate.task],),
        item_id=candidate.sense.term,
    )
