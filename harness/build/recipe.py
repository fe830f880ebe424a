"""recipe=build: from a glossary to a benchmark that task=newterm evaluates."""

import asyncio
import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from harness import paths
from harness.assembly import build_models
from harness.build import card as cards
from harness.build.asker import Asker
from harness.build.balance import balanced
from harness.build.candidates import Candidate
from harness.build.coma import coma_candidates
from harness.build.cost import cost_candidates
from harness.build.csj import csj_candidates
from harness.build.dated_counts import SEARCH, search_service
from harness.build.difficulty import SCORER, ranked, scorer
from harness.build.files import take_back_earlier, write_benchmark
from harness.build.ledger import Drop, Ledger
from harness.build.related import Related, related_terms
from harness.build.rows import Audited, audited, sense_row
from harness.build.selection import SELECTION, selected
from harness.build.settings import Settings, settings_of
from harness.data.card import CARD
from harness.data.glossary import TERMS_FILE, Sense, glossary_file, read_glossary
from harness.dry_run import estimating, present_plan
from harness.errors import UserError
from harness.evaluation import INTERRUPTED, calling
from harness.models.recorded import RecordedModel
from harness.models.stored import StoredModel, Switch
from harness.money.prices import shown
from harness.parts import require
from harness.records import Config, Run
from harness.results.report.page import write_report
from harness.results.spreadsheet import write_csv
from harness.results.tables import wrapped
from harness.serial import file_sha256, json_line, utf8
from harness.tasks.newterm.files import benchmark_folder

DROPPED = "dropped.csv"
_CAUSES_SHOWN = 8


def build(run: Run) -> None:
    settings, switch = settings_of(run.config), Switch()
    glossary, config = _glossary(run, settings), _for_writing(run.config, settings)
    models = _models(config, settings, switch)
    take_back_earlier(run)
    estimates = estimating(run, models) if config["dry_run"] else {}
    asker = Asker(models={"guesser": models["model"]} | models, switch=switch, settings=settings, ledger=Ledger())

    async def work() -> tuple[list[Sense], Related, list[Candidate]]:
        async with calling(run, models, switch):
            return await _stages(glossary, run, asker)

    try:
        senses, related, chosen = asyncio.run(work())
    except UserError:
        if switch.reason == INTERRUPTED:
            raise KeyboardInterrupt from None
        raise
    if config["dry_run"]:
        searches = estimates.pop(SEARCH).figures["calls"] if SEARCH in estimates else 0
        present_plan(run, estimates, _caveats(settings, searches))
        return
    built = audited(chosen, senses, config["seed"], asker.ledger)
    write_csv(run.output(DROPPED), [Drop._fields, *asker.ledger.drops])
    if not built.rows:
        raise UserError(_why_nothing(run, asker.ledger, bool(senses)))
    card = cards.card_of(run, config, settings, senses, built, asker.ledger)
    _present(run, card, write_benchmark(run, _files(senses, related, built, card)))


async def _stages(glossary: Sequence[Sense], run: Run, asker: Asker) -> tuple[list[Sense], Related, list[Candidate]]:
    settings, chosen = asker.settings, []
    senses = await selected(glossary, run, asker)
    related = await related_terms(senses, run, asker) if settings.tasks != ["csj"] else {}
    for task in settings.tasks:
        if task == "csj":
            candidates = await csj_candidates(senses, related, asker)
        else:
            candidates = await (coma_candidates if task == "coma" else cost_candidates)(related, run, asker)
        in_order = await ranked(task, candidates, asker)
        chosen += balanced(task, in_order, senses, settings, run.config["seed"], asker.ledger)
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


def _models(config: Config, settings: Settings, switch: Switch) -> dict[str, StoredModel]:
    models = build_models(config, switch)
    for role, stored in models.items():
        require(not isinstance(stored.model, RecordedModel), f"{role}=recorded cannot write items. Name a model.")
        require(not stored.meter.batch, f"A build's requests depend on earlier replies. Leave out {role}.batch=true.")
    if settings.frequency.source == "search":
        models[SEARCH] = search_service(settings.frequency, config, switch)
    if settings.scorer.get("name") and not config["dry_run"]:
        models[SCORER] = scorer(settings, config, switch)
    return models


def _caveats(settings: Settings, searches: int) -> list[str]:
    price = settings.frequency.price
    cost = "" if price is None else f", which cost {shown(searches * price)}"
    return [
        *([f"Searches to make: {searches:,}{cost}."] if searches else []),
        "This assumes that every reply is usable and every candidate is kept. "
        f"An unusable reply is asked for again, {settings.attempts} times in all at most.",
        "Embeddings and perplexities are not counted.",
    ]


def _why_nothing(run: Run, ledger: Ledger, had_terms: bool) -> str:
    counts = [(cause, n) for cause, n in ledger.counts().most_common() if not (had_terms and cause[0] == SELECTION)]
    causes = [f"  {stage}: {reason} ({unit}: {n:,})" for (stage, unit, reason), n in counts[:_CAUSES_SHOWN]]
    mend = "Try a stronger model, or more build.attempts." if had_terms else "Try other build.categories, or none."
    if any("token limit" in cause for cause in causes):
        mend = f"Raise build.reply_tokens. {mend}"
    mend += f" All that was dropped is in {paths.shown(run.folder / DROPPED)}."
    return "\n".join(["No item was built. The commonest reasons for dropping:", *causes, mend])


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


def _present(run: Run, card: cards.Card, folder: Path) -> None:
    tables, finding = cards.tables(card), cards.finding(card)
    run.metrics |= {"n": sum(card["items"].values()), "terms": sum(card["terms"].values())}
    run.metrics |= {f"{task}/{name}": n for name in ("candidates", "items") for task, n in card[name].items()}
    run.metrics["passed"] = int(card["audit"]["passed"])
    run.notes[:0] = card["notes"]
    run.extras["finding"] = finding
    run.extras.setdefault("tables", []).extend(map(asdict, tables))
    if not card["audit"]["passed"]:
        run.fall_short("The items do not pass the audit. recipe=audit on their folder says why.")
    write_report(run)
    if not run.parent:
        data = shlex.quote(f"data={paths.shown(folder)}")
        commands = (
            f"To review them:  python -m harness recipe=review {data}\n"
            f"To test a model: python -m harness task=newterm {data}"
        )
        said = [wrapped("\n".join(run.notes)), wrapped(" ".join(finding)), commands]
        print("\n" + "\n\n".join(filter(None, [tables[1].terminal(), tables[0].terminal(), *said])))
