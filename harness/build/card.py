"""What a build made: the rows that pass the audit, and the card that says how they came about.

The card holds nothing that differs between two runs of one command, such as a time or a number of calls.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unicodedata import normalize

from harness import __version__, paths
from harness.audit.checks import ACCURACY, KINDS, SERIOUS, Check, Flaw, by_part, checked, flaws
from harness.build.asker import Ledger
from harness.build.balance import SCORER
from harness.build.candidates import WRONG_OPTIONS, Candidate
from harness.build.settings import Settings
from harness.data.glossary import glossary_file
from harness.data.replies import tidy
from harness.data.terms import without_qualifier
from harness.records import Config, Run, Sense
from harness.report import Table
from harness.results.figures import as_markdown, counted, markdown_text, number, p_value
from harness.serial import digest, seeded
from harness.tasks.newterm.files import FORMAT_VERSION, benchmark_folder
from harness.tasks.newterm.task import item_of

Row = dict[str, Any]
_SHARE_DROPPED_AT_ONCE = 0.02

Card = dict[str, Any]
ORIGIN = "The items are model-written and model-labelled. No person has checked them, except where a review says so."
_MODEL_FACTS = ("name", "revision", "adapter", "max_tokens", "reasoning_effort")
_TERMS_NAMED = 10
_FEW_ITEMS = 20


@dataclass(frozen=True)
class Audited:
    rows: Mapping[str, Sequence[Row]]  # by task, for those that have any
    checks: Sequence[Check]
    flaws: Sequence[Flaw]
    new: Counter[str]  # how many of each task's rows this build wrote

    @property
    def passed(self) -> bool:
        return not any(check.flagged for check in self.checks) and not any(f.kind in SERIOUS for f in self.flaws)


def audited(
    chosen: Sequence[Candidate], old: Mapping[str, Sequence[Row]], senses: Sequence[Sense], seed: int, ledger: Ledger
) -> Audited:
    """Runs the audit, and drops the items on which a flagged rule wins until none is flagged.

    The `old` rows of an extended benchmark are never dropped. A rule that they fail on their own drops no new item.
    """
    place = {sense: number for number, sense in enumerate(senses)}
    kept = sorted(chosen, key=lambda item: (place[item.sense], digest(seed, item.question)))
    tasks = dict.fromkeys([*old, *(item.task for item in chosen)])
    old_items = [item_of(task, row) for task, old_rows in old.items() for row in old_rows]
    inherited = {(check.part, check.rule.description) for check in checked(by_part(old_items)) if check.flagged}
    while True:
        by_task = {task: [item for item in kept if item.task == task] for task in tasks}
        rows = {task: list(_rows(items, seed)) for task, items in by_task.items()}
        new = [
            (item_of(task, row), candidate)
            for task in tasks
            for row, candidate in zip(rows[task], by_task[task], strict=True)
        ]
        everything, source = [*old_items, *(item for item, _ in new)], {item.id: candidate for item, candidate in new}
        checks = checked(by_part(everything))
        flagged = [check for check in checks if check.flagged and (check.part, check.rule.description) not in inherited]
        worst = min(flagged, key=lambda check: check.p, default=None)
        wins = [won for won in worst.credits if won[0].id in source] if worst else []
        if not (worst and wins):
            all_rows = {task: task_rows for task in tasks if (task_rows := [*old.get(task, ()), *rows[task]])}
            return Audited(all_rows, checks, list(flaws(everything)), Counter(item.task for item in kept))
        wins.sort(key=lambda won: (-won[1], won[0].id))
        given_away = [source[item.id] for item, _ in wins[: math.ceil(_SHARE_DROPPED_AT_ONCE * len(wins))]]
        sets = {item.set_id for item in given_away if item.set_id}
        for candidate in dict.fromkeys([*given_away, *(item for item in kept if item.set_id in sets)]):
            kept.remove(candidate)
            candidate.drop(ledger, "audit", f"is given away by the rule: {worst.rule.description}")


def _rows(items: Sequence[Candidate], seed: int) -> Iterator[Row]:
    """Each position holds the answer equally often, in an order that nothing in a single row betrays."""
    rng, width = seeded(seed, [item.question for item in items]), WRONG_OPTIONS + 1
    positions = (rng.sample(range(width), width) * len(items))[: len(items)]
    rng.shuffle(positions)
    for item, position in zip(items, positions, strict=True):
        row = sense_row(item.sense) | {"question": item.question} | ({"set": item.set_id} if item.set_id else {})
        if item.task == "csj":
            yield row | {"gold": item.kind == "true"}
            continue
        wrong = rng.sample(item.options[1:], WRONG_OPTIONS)
        choices = list(item.choices) or [*wrong[:position], item.answer, *wrong[position:]]
        split = {"split": item.kind} if item.task == "coma" else {}
        yield row | {"choices": choices, "gold": choices.index(item.answer)} | split


def sense_row(sense: Sense) -> Row:
    return {"term": sense.term, "meaning": sense.meaning, "type": sense.type}


def sense_key(term: str, meaning: str) -> tuple[str, str]:
    """A key that matches a glossary's sense with its rows in a benchmark."""
    return normalize("NFC", without_qualifier(tidy(term))), normalize("NFC", tidy(meaning))


def _source(data: str | None) -> str | None:
    """Where a gate looks for changes to the glossary. A card is shared, so it holds no absolute path."""
    if data is None or data in ("sample", "demo"):
        return None
    path = paths.shown(glossary_file(benchmark_folder(data)))
    return None if Path(path).is_absolute() else path


def card_of(
    run: Run, config: Config, settings: Settings, senses: Sequence[Sense], built: Audited, ledger: Ledger
) -> Card:
    covered = {sense_key(row["term"], row["meaning"]) for rows in built.rows.values() for row in rows}
    bare = [sense.term for sense in senses if sense_key(sense.term, sense.meaning) not in covered]
    chosen = {name: value for name, value in config["build"].items() if name not in ("_target_", "prompts", "extend")}
    templates = {name: value for name, value in settings.prompts.items() if name != "stages"}
    chosen |= {**settings.prompts["stages"], "tasks": settings.tasks, "prompts": digest(templates)}
    return {
        "format_version": FORMAT_VERSION,
        "harness": __version__,
        "origin": ORIGIN,
        "glossary": run.data_hashes,
        "source": _source(run.settings.data),
        "models": _models(run, config, settings),
        "settings": {"seed": run.settings.seed, "limit": run.settings.limit, **chosen},
        "terms": dict(Counter(sense.type for sense in senses)),
        "terms_without_items": bare,
        "candidates": {task: ledger.written[task] for task in settings.tasks},
        "items": {task: len(built.rows.get(task, ())) for task in settings.tasks},
        "yield": {stage: counts._asdict() for stage, counts in ledger.yields.items()},
        "dropped": [
            {"stage": stage, "unit": unit, "reason": reason, "count": count}
            for (stage, unit, reason), count in ledger.counts().items()
        ],
        "audit": {
            "passed": built.passed,
            "rules": [
                {
                    "task": check.part,
                    "rule": check.rule.description,
                    "accuracy": round(check.rule.accuracy(), 4),
                    "chance": check.chance,
                    "p": round(check.p_adjusted, 4),
                }
                for check in built.checks
                if check.answers
            ],
            "flaws": dict(Counter(flaw.kind for flaw in built.flaws)),
        },
        "notes": [*_warnings(built, ledger), *_gaps(settings, built, bare), *ledger.notes],
    }


def finding(card: Card) -> list[str]:
    terms = sum(card["terms"].values()) - len(card["terms_without_items"])
    verdict = "The set passes the audit." if card["audit"]["passed"] else "The set does not pass the audit."
    items = sum(card["items"].values())
    return [f"Built {counted(items, 'item')} on {counted(terms, 'term')}.", *_changes(card), verdict, ORIGIN]


def _changes(card: Card) -> Iterator[str]:
    if not (changes := card.get("extended")):
        return
    yield f"Items kept from the earlier benchmark: {sum(changes['items_kept'].values()):,}."
    bare = set(card["terms_without_items"])
    named = changes | {"added": [term for term in changes["added"] if term not in bare]}
    yield from (f"Terms {how} {_named(named[how])}" for how in ("added", "changed", "removed") if named[how])
    if others := [name for name in changes["earlier_generators"] if name != card["models"]["generator"].get("name")]:
        yield f"Earlier items were written by {', '.join(others)}."


def _named(terms: Sequence[str]) -> str:
    return f"({len(terms)}): {', '.join(terms[:_TERMS_NAMED])}{', ...' * (len(terms) > _TERMS_NAMED)}."


def tables(card: Card) -> list[Table]:
    """The card's tables. The first two are short enough for the terminal."""
    counts = {"kept from before": card["extended"]["items_kept"]} if "extended" in card else {}
    counts |= {"candidates": card["candidates"], "items": card["items"]}
    made = [[task.upper(), *(f"{by_task.get(task, 0):,}" for by_task in counts.values())] for task in card["items"]]
    dropped = [[drop["stage"], drop["unit"], drop["reason"], f"{drop['count']:,}"] for drop in card["dropped"]]
    rules = [
        [r["task"].upper(), r["rule"], number(r["accuracy"], ACCURACY), number(r["chance"], ACCURACY), p_value(r["p"])]
        for r in card["audit"]["rules"]
    ]
    flaws = " ".join(f"A row that {KINDS[kind]}: {count}." for kind, count in card["audit"]["flaws"].items())
    models = [[role, _listed(facts)] for role, facts in card["models"].items()]
    return [
        Table("Items", ["task", *counts], made),
        Table(
            "Dropped", ["stage", "what", "each", "number"], dropped, "An entry is one word or sentence of a reply.", 3
        ),
        Table(
            "Audit: accuracy in % of rules with no model",
            ["task", "rule", "accuracy", "chance", "Holm p"],
            rules,
            flaws,
            2,
        ),
        Table(
            "Yield",
            ["stage", "requests", "met at once", "met in the end"],
            [[stage, *(f"{count:,}" for count in counts.values())] for stage, counts in card["yield"].items()],
            "A request is met when its replies hold enough that is usable.",
        ),
        Table("Terms", ["type", "terms"], [[name, f"{count:,}"] for name, count in card["terms"].items()]),
        Table("Models", ["role", "model"], models, text_columns=2),
    ]


def markdown(card: Card) -> str:
    given = {"glossary": card["glossary"], **card["settings"]}
    settings = Table("Settings", ["setting", "value"], [[k, _listed(v)] for k, v in given.items()], text_columns=2)
    notes = "\n".join(f"- {markdown_text(note)}" for note in card["notes"])
    shown = (as_markdown(table) for table in (*tables(card), settings))
    return "\n\n".join(filter(None, ["# Benchmark card", markdown_text(" ".join(finding(card))), notes, *shown])) + "\n"


def _models(run: Run, config: Config, settings: Settings) -> dict[str, Any]:
    def facts(role: str, node: Config) -> dict[str, Any]:
        known = node | run.models.get(role, {})
        return {name: known[name] for name in _MODEL_FACTS if known.get(name) is not None}

    return {
        "generator": facts("model", config["model"]),
        "guesser": facts("guesser", config["guesser"]) if config["guesser"] else facts("model", config["model"]),
        "embedder": {name: model for name in ("name", "coma") if (model := getattr(settings.embedder, name))} or None,
        "scorer": facts(SCORER, settings.scorer) if settings.scorer.get("name") else None,
    }


def _warnings(built: Audited, ledger: Ledger) -> Iterator[str]:
    lost = Counter(drop.stage for drop in ledger.drops if drop.unit == "candidates")
    for task in built.rows:
        rejected, *spare = (lost[f"{task.upper()} {stage}"] for stage in ("filter", "balance", "audit"))
        if rejected > (confirmed := built.new[task] + sum(spare)) > 0:
            yield (
                f"The generator confirmed only {confirmed} of its {confirmed + rejected} {task.upper()} candidates, "
                "so those that passed may have done so by luck. Review them before you trust a score."
            )
    if small := [task.upper() for task, rows in built.rows.items() if len(rows) < _FEW_ITEMS]:
        yield f"Under {_FEW_ITEMS} items in {', '.join(small)}: too few for the audit, or a score, to say much."


def _gaps(settings: Settings, built: Audited, bare: Sequence[str]) -> list[str]:
    notes = [
        f"No {task.upper()} item was left, so it has no file." for task in settings.tasks if task not in built.rows
    ]
    if bare:
        notes.append(f"Terms with no item {_named(bare)}")
    if settings.in_sets == settings.tasks:
        return notes
    if not settings.embedder.name:
        notes.append("Embeddings were skipped: related terms and options were thinned by spelling, not by meaning.")
    if not settings.scorer.get("name"):
        notes.append("Selection by perplexity was skipped: candidates were taken in the order written.")
    return notes


def _listed(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_listed(inner)}" for name, inner in value.items() if inner is not None) or "none"
    return ", ".join(value) or "none" if isinstance(value, list) else "none" if value is None else str(value)
