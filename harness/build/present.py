"""What a build tells its user."""

import shlex
from pathlib import Path

from harness import paths
from harness.build import card as cards
from harness.build.ledger import Ledger
from harness.build.selection import SELECTION
from harness.build.settings import Settings
from harness.money.prices import shown
from harness.records import Run
from harness.report import Report
from harness.results.present import present
from harness.results.tables import prose

DROPPED = "dropped.csv"
_CAUSES_SHOWN = 8


def dry_run_caveats(settings: Settings, searches: int) -> list[str]:
    price = settings.frequency.price
    cost = "" if price is None else f", which cost {shown(searches * price)}"
    return [
        *([f"Searches to make: {searches:,}{cost}."] if searches else []),
        "This assumes that every reply is usable and every candidate is kept. "
        f"An unusable reply is asked for again, {settings.attempts} times in all at most.",
        "Embeddings and perplexities are not counted.",
    ]


def why_nothing(run: Run, ledger: Ledger, had_terms: bool) -> str:
    counts = [(cause, n) for cause, n in ledger.counts().most_common() if not (had_terms and cause[0] == SELECTION)]
    causes = [f"  {stage}: {reason} ({unit}: {n:,})" for (stage, unit, reason), n in counts[:_CAUSES_SHOWN]]
    mend = "Try a stronger model, or more build.attempts." if had_terms else "Try other build.categories, or none."
    if any("token limit" in cause for cause in causes):
        mend = f"Raise build.reply_tokens. {mend}"
    mend += f" All that was dropped is in {paths.shown(run.folder / DROPPED)}."
    return "\n".join(["No item was built. The commonest reasons for dropping:", *causes, mend])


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
