"""recipe=build: from a glossary to a benchmark that task=newterm evaluates."""

import json
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import paths
from harness.build import card as cards
from harness.build.asker import Drop, ItemWriter, Ledger
from harness.build.balance import add_scorer, balanced, ranked
from harness.build.candidates import SHARES, Candidate, Related, needing_the_term, related_terms
from harness.build.card import Audited, audited, sense_row
from harness.build.coma import coma_candidates
from harness.build.cost import cost_candidates
from harness.build.csj import csj_candidates
from harness.build.extension import RELATED, Earlier, read_earlier
from harness.build.filtering import left_out_of, write_clean_files
from harness.build.frequency import SEARCH, add_search_service
from harness.build.preview import preview, suspicions
from harness.build.selection import SELECTION, selected
from harness.build.sets import TOO_FEW_TERMS, items_in_sets
from harness.build.settings import Settings, settings_of
from harness.data.glossary import TERMS_FILE, glossary_file, glossary_sha256, read_glossary
from harness.data.spreadsheet import write_csv
from harness.errors import UserError, require
from harness.models.recorded import RecordedModel
from harness.models.stored import Models
from harness.money import shown
from harness.records import EARLIER, Config, Run, Sense
from harness.report import Report
from harness.results.figures import prose
from harness.results.present import present
from harness.runs.assembly import build_models
from harness.runs.context import Context
from harness.runs.first_pass import estimating, present_plan, reach_of_plan
from harness.serial import json_line, utf8, write_whole
from harness.tasks.newterm.files import BUILT, CARD, benchmark_folder, read_card

DROPPED = "dropped.csv"
_CAUSES_SHOWN = 8
_ADD_TERMS = "Items are written for four terms at a time, so add terms."


def build(run: Run, ctx: Context) -> None:
    settings = settings_of(run.config)
    glossary, config = read_senses(run, settings), _for_writing(run.config, settings)
    take_back_earlier(run)
    earlier = read_earlier(settings.extend, config["build"]["tasks"]) if settings.extend else None
    if earlier:
        settings = settings_of(run.config, earlier.tasks)
    models = _models(run, config, settings)
    if run.settings.dry_run:
        preview(run, glossary)
    elif suspect := suspicions(glossary):
        print(prose(*suspect, "dry_run=true shows the glossary as it was read."), file=sys.stderr)
    estimates = estimating(models) if run.settings.dry_run else {}
    writer = ItemWriter(ctx=ctx, models=models, settings=settings, ledger=Ledger())
    senses, related, chosen = ctx.call(lambda _: _stages(glossary, earlier, writer), models)
    if run.settings.dry_run:
        searches = estimates.pop(SEARCH).figures["calls"] if SEARCH in estimates else 0
        alone = [drop for drop in writer.ledger.drops if drop.reason == TOO_FEW_TERMS]
        questions = (len(senses) * len(settings.tasks) - len(alone)) * settings.items_per_term
        reach = [reach_of_plan(questions, questions)] if questions else []
        reach += [f"Some terms would get no item, such as {alone[0].term}. {_ADD_TERMS}"] if alone else []
        present_plan(run, estimates, [*dry_run_caveats(settings, searches), *reach])
        return
    built = audited(chosen, earlier.rows_for(senses) if earlier else {}, senses, run.settings.seed, writer.ledger)
    write_csv(run.output(DROPPED), [Drop._fields, *writer.ledger.drops])
    if not built.rows:
        raise UserError(why_nothing(run, writer.ledger, bool(senses)))
    card = cards.card_of(run, config, settings, senses, built, writer.ledger)
    if earlier:
        card["extended"], related = earlier.changes(senses), {**earlier.related_for(senses), **related}
    left_out = [left_out_of(place) for place in (run.folder / BUILT, *([earlier.folder] if earlier else []))]
    folder = write_benchmark(run, _files(senses, related, built, card))
    run.notes += write_clean_files(folder, *left_out)
    run.notes += earlier.pass_on_reviews(folder) if earlier else []
    present_build(run, card, folder)


async def _stages(
    glossary: Sequence[Sense], earlier: Earlier | None, writer: ItemWriter
) -> tuple[list[Sense], Related, list[Candidate]]:
    settings, chosen = writer.settings, []
    everything = await selected(glossary, writer)
    senses = earlier.lacking(everything) if earlier else everything
    needs_related = "cost" in settings.tasks or ("coma" in settings.tasks and settings.stages.coma_endings == "written")
    related = await related_terms(senses, writer) if senses and needs_related else {}
    old = earlier.rows_for(everything) if earlier else {}
    for task in settings.tasks:
        if task in settings.in_sets:
            k = settings.items_per_term
            wanted = earlier.wanted(task, everything, k) if earlier else dict.fromkeys(everything, k)
            chosen += await items_in_sets(task, everything, wanted, old.get(task, ()), writer) if wanted else []
            continue
        if not senses:
            continue
        if task == "csj":
            candidates = await csj_candidates(senses, related, writer)
        elif task == "cost":
            candidates = await cost_candidates(related, writer)
            if settings.stages.sets:
                candidates = await needing_the_term(candidates, writer)
        else:
            candidates = await coma_candidates(senses, related, earlier.endings(everything) if earlier else [], writer)
        in_order = await ranked(task, candidates, writer)
        chosen += balanced(task, in_order, senses, settings, writer.ctx.settings.seed, writer.ledger)
    return everything, related, chosen


def read_senses(run: Run, settings: Settings) -> list[Sense]:
    data = require(run.settings.data, "Name the glossary with data=FILE, or try data=sample.")
    path = glossary_file(benchmark_folder(data))
    unread = {} if settings.frequency.source == "column" else {"count": None}
    senses = read_glossary(path, settings.columns | unread, settings.sheet, "build.columns", settings.language)
    run.data, run.data_hashes = path.name, {path.name: glossary_sha256(path)}
    return senses


def _for_writing(config: Config, settings: Settings) -> Config:
    """Drop the roles that a build does not use, and raise the token limits, which are set for one-word answers."""
    config = config | dict.fromkeys(("grader", "provider", "teacher"))
    for role in ("model", "guesser"):
        if settings.reply_tokens and isinstance(node := config[role], dict) and type(node.get("max_tokens")) is int:
            config[role] = node | {"max_tokens": max(node["max_tokens"], settings.reply_tokens)}
    return config


def _models(run: Run, config: Config, settings: Settings) -> Models:
    models = build_models(config)
    for role, stored in models.items():
        require(not isinstance(stored.model, RecordedModel), f"{role}=recorded cannot write items. Name a model.")
        require(not stored.meter.batch, f"A build's requests depend on earlier replies. Leave out {role}.batch=true.")
    if settings.frequency.source == "search":
        add_search_service(models, settings.frequency, run.settings)
    if settings.scorer.get("name") and not run.settings.dry_run:
        add_scorer(models, settings, run.settings.resume)
    return models


def _files(senses: Sequence[Sense], related: Related, built: Audited, card: cards.Card) -> Mapping[str, bytes]:
    rows = {
        **{f"{task.upper()}.jsonl": task_rows for task, task_rows in built.rows.items()},
        TERMS_FILE: list(map(_glossary_row, senses)),
        RELATED: [sense_row(sense) | {"phrases": list(words)} for sense, words in related.items()],
    }
    return {name: b"".join(map(json_line, lines)) for name, lines in rows.items()} | {
        "README.md": utf8(cards.markdown(card)),
        CARD: utf8(json.dumps(card, ensure_ascii=False, indent=2) + "\n"),
    }


def _glossary_row(sense: Sense) -> cards.Row:
    return sense_row(sense) | ({"with_abbreviation": sense.with_abbreviation} if sense.with_abbreviation else {})


def take_back_earlier(run: Run) -> None:
    """Move the benchmark back from earlier/, where a new run puts all that the last one in its folder made."""
    place, earlier = run.folder / BUILT, list((run.folder / EARLIER).glob(f"*/{BUILT}/{TERMS_FILE}"))
    if (place / TERMS_FILE).is_file():  # not listed by the last run, and so still here
        run.outputs.append(BUILT)
    elif earlier:
        max(earlier, key=lambda path: path.stat().st_mtime_ns).parent.replace(run.output(BUILT))
    read_card(place)


def write_benchmark(run: Run, files: Mapping[str, bytes]) -> Path:
    """Write the files that differ from an earlier build's, after backing up the old ones."""
    folder, backup = run.output(BUILT), run.folder / EARLIER / f"replaced_by_{run.id[:6]}"
    folder.mkdir(exist_ok=True)
    item_files = [f"{task.upper()}.jsonl" for task in SHARES]
    for name in dict.fromkeys([*item_files, *files]):
        path, content = folder / name, files.get(name)
        if path.is_file() and path.read_bytes() == content:
            continue
        # An evaluation prefers a clean file, which would hide the new items behind the old.
        if name in item_files and (clean := path.with_name(f"{path.stem}_clean.jsonl")).is_file():
            backup.mkdir(parents=True, exist_ok=True)
            clean.replace(backup / clean.name)
            run.notes.append(f"{name} changed, so {clean.name} was set aside. The reviews are kept.")
        if path.is_file():
            backup.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, backup)
        if content is None:
            path.unlink(missing_ok=True)
        else:
            write_whole(path, content)
    if backup.is_dir():
        run.notes.append(f"The files that this build replaced are in {paths.shown(backup)}.")
    return folder


def dry_run_caveats(settings: Settings, searches: int) -> list[str]:
    price = settings.frequency.price
    cost = "" if price is None else f", which cost {shown(searches * price)}"
    return [
        *([f"Searches to make: {searches:,}{cost}. Each that finds nothing is made once more."] if searches else []),
        "This assumes that every reply is usable and every candidate is kept. "
        f"An unusable reply is asked for again, {settings.attempts} times in all at most.",
        *(
            [f"Each lost set is written anew, which may take up to {tries} times the calls."]
            if settings.in_sets and (tries := settings.candidates_per_item) > 1
            else []
        ),
        "Embeddings and perplexities are not counted.",
    ]


def why_nothing(run: Run, ledger: Ledger, had_terms: bool) -> str:
    counts = [(cause, n) for cause, n in ledger.counts().most_common() if not (had_terms and cause[0] == SELECTION)]
    causes = [f"  {stage}: {reason} ({unit}: {n:,})" for (stage, unit, reason), n in counts[:_CAUSES_SHOWN]]
    advice = "Try a stronger model, or more build.attempts." if had_terms else "Try other build.categories, or none."
    if counts and all(reason == TOO_FEW_TERMS for (*_, reason), _ in counts):
        advice = _ADD_TERMS
    if any("token limit" in cause for cause in causes):
        advice = f"Raise build.reply_tokens. {advice}"
    advice += f" All that was dropped is in {paths.shown(run.folder / DROPPED)}."
    return "\n".join(["No item was built. The commonest reasons for dropping:", *causes, advice])


def present_build(run: Run, card: cards.Card, folder: Path) -> None:
    tables, finding = cards.tables(card), cards.finding(card)
    run.metrics |= {"n": sum(card["items"].values()), "terms": sum(card["terms"].values())}
    run.metrics |= {f"{task}/{name}": n for name in ("candidates", "items") for task, n in card[name].items()}
    run.metrics["passed"] = int(card["audit"]["passed"])
    run.notes[:0] = card["notes"]
    run.report += Report(finding=finding, tables=tables)
    if not card["audit"]["passed"]:
        run.fall_short("The items do not pass the audit. recipe=audit on their folder says why.")
    data = shlex.quote(f"data={paths.shown(folder)}")
    commands = (
        f"To review them:  python -m harness recipe=review {data}\n"
        f"To test a model: python -m harness task=newterm {data}"
    )
    present(run, printout=[tables[1], tables[0], prose(*run.notes), prose(" ".join(finding)), commands])
