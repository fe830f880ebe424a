"""recipe=build: from a glossary to a benchmark that task=newterm evaluates."""

import json
from collections.abc import Mapping, Sequence

from harness.build import card as cards
from harness.build.asker import ItemWriter
from harness.build.balance import balanced
from harness.build.candidates import Candidate
from harness.build.coma import coma_candidates
from harness.build.cost import cost_candidates
from harness.build.csj import csj_candidates
from harness.build.dated_counts import SEARCH, add_search_service
from harness.build.difficulty import add_scorer, ranked
from harness.build.files import take_back_earlier, write_benchmark
from harness.build.ledger import Drop, Ledger
from harness.build.present import DROPPED, dry_run_caveats, present_build, why_nothing
from harness.build.related import Related, related_terms
from harness.build.rows import Audited, audited, sense_row
from harness.build.selection import selected
from harness.build.settings import Settings, settings_of
from harness.data.card import CARD
from harness.data.glossary import TERMS_FILE, glossary_file, read_glossary
from harness.data.spreadsheet import write_csv
from harness.errors import UserError, require
from harness.models.recorded import RecordedModel
from harness.models.stored import Models
from harness.records import Config, Run, Sense
from harness.runs.assembly import build_models
from harness.runs.context import Context
from harness.runs.dry_run import estimating, present_plan
from harness.serial import file_sha256, json_line, utf8
from harness.tasks.newterm.files import benchmark_folder


def build(run: Run) -> None:
    ctx, settings = Context(run), settings_of(run.config)
    glossary, config = _glossary(run, settings), _for_writing(run.config, settings)
    models = _models(config, settings)
    take_back_earlier(run)
    estimates = estimating(run, models) if config["dry_run"] else {}
    writer = ItemWriter(ctx=ctx, models=models, settings=settings, ledger=Ledger())
    senses, related, chosen = ctx.call(lambda _: _stages(glossary, writer), models)
    if config["dry_run"]:
        searches = estimates.pop(SEARCH).figures["calls"] if SEARCH in estimates else 0
        present_plan(run, estimates, dry_run_caveats(settings, searches))
        return
    built = audited(chosen, senses, config["seed"], writer.ledger)
    write_csv(run.output(DROPPED), [Drop._fields, *writer.ledger.drops])
    if not built.rows:
        raise UserError(why_nothing(run, writer.ledger, bool(senses)))
    card = cards.card_of(run, config, settings, senses, built, writer.ledger)
    present_build(run, card, write_benchmark(run, _files(senses, related, built, card)))


async def _stages(glossary: Sequence[Sense], writer: ItemWriter) -> tuple[list[Sense], Related, list[Candidate]]:
    settings, chosen = writer.settings, []
    senses = await selected(glossary, writer)
    related = await related_terms(senses, writer) if settings.tasks != ["csj"] else {}
    for task in settings.tasks:
        if task == "csj":
            candidates = await csj_candidates(senses, related, writer)
        else:
            candidates = await (coma_candidates if task == "coma" else cost_candidates)(related, writer)
        in_order = await ranked(task, candidates, writer)
        chosen += balanced(task, in_order, senses, settings, writer.ctx.config["seed"], writer.ledger)
    return senses, related, chosen


def _glossary(run: Run, settings: Settings) -> list[Sense]:
    data = run.config["data"]
    require(isinstance(data, str) and data, "Name the glossary with data=FILE, or try data=sample.")
    path = glossary_file(benchmark_folder(data))
    unread = {} if settings.frequency.source == "column" else {"count": None}
    senses = read_glossary(path, settings.columns | unread, settings.sheet, "build.columns")
    run.data, run.data_hashes = path.name, {path.name: file_sha256(path)}
    return senses


def _for_writing(config: Config, settings: Settings) -> Config:
    """A model's own token limit is set for one-word answers."""
    config = config | dict.fromkeys(("grader", "provider", "teacher"))
    for role in ("model", "guesser"):
        if settings.reply_tokens and isinstance(node := config[role], dict) and type(node.get("max_tokens")) is int:
            config[role] = node | {"max_tokens": max(node["max_tokens"], settings.reply_tokens)}
    return config


def _models(config: Config, settings: Settings) -> Models:
    models = build_models(config)
    for role, stored in models.items():
        require(not isinstance(stored.model, RecordedModel), f"{role}=recorded cannot write items. Name a model.")
        require(not stored.meter.batch, f"A build's requests depend on earlier replies. Leave out {role}.batch=true.")
    if settings.frequency.source == "search":
        add_search_service(models, settings.frequency, config)
    if settings.scorer.get("name") and not config["dry_run"]:
        add_scorer(models, settings, config)
    return models


def _files(senses: Sequence[Sense], related: Related, built: Audited, card: cards.Card) -> Mapping[str, bytes]:
    rows = {
        **{f"{task.upper()}.jsonl": own for task, own in built.rows.items()},
        TERMS_FILE: list(map(sense_row, senses)),
        "term_generation.jsonl": [sense_row(sense) | {"phrases": list(words)} for sense, words in related.items()],
    }
    return {name: b"".join(map(json_line, own)) for name, own in rows.items()} | {
        "README.md": utf8(cards.markdown(card)),
        CARD: utf8(json.dumps(card, ensure_ascii=False, indent=2) + "\n"),
    }
