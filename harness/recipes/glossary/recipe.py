"""Does this model understand our jargon, and what should we do about it?"""

from collections import Counter
from collections.abc import Sequence

from harness.adapt.comparison import BASE, GOLD, RemedyComparison, present_study
from harness.adapt.study import Study
from harness.data.spreadsheet import write_csv
from harness.errors import require
from harness.recipes.glossary import benchmark
from harness.recipes.glossary.terms import FEWEST_ITEMS, Term, TermStatus, terms_of, terms_table
from harness.records import Run
from harness.review.tally import Rule
from harness.runs.context import Context
from harness.runs.first_pass import present_total

MOST_NAMED = 10


def glossary(run: Run, remedies: list[str], review: bool, rule: Rule, unreviewed: bool) -> None:
    data = run.config["data"]
    require(data, "Name your terms and their meanings with data=FILE, or try data=sample.")
    require("subtasks" in run.config["task"], "recipe=glossary asks questions in NewTerm's form. Leave out task=.")
    study = Study(ctx := Context(run), remedies)  # a mistake shows before anything is paid for
    if not benchmark.has_items(data):
        built = benchmark.build(ctx)
        if run.config["dry_run"]:
            print("This is the cost of writing the questions. That of asking them depends on how many pass.")
            return present_total(run)
        data = benchmark.kept(built)
        run.notes.append(f"The questions are model-written. They are kept, with their card, in {data}.")
    require(not run.config["dry_run"], "There is nothing to build. For the cost of asking, leave out recipe=.")
    if review and not (data := benchmark.reviewed(run, data, rule, unreviewed)):
        return None
    ctx = ctx.changed({"data": data})
    run.config = ctx.config
    benchmark.audit(ctx)
    return _conclude(run, study.conduct(ctx))


def _conclude(run: Run, compared: RemedyComparison) -> None:
    terms = terms_of(compared.run_of(BASE), compared.run_of(GOLD))
    counts = Counter(term.standing for term in terms)
    run.metrics |= {f"terms/{standing.name.lower()}": counts[standing] for standing in TermStatus}
    rows = [
        [term.name, term.standing, term.items, term.chance, *vars(term.without).values(), *vars(term.told).values()]
        for term in terms
    ]
    header = [
        "term",
        "standing",
        "items",
        "chance",
        *(f"{s}{e}" for s in ("base", "gold") for e in ("", "_low", "_high")),
    ]
    write_csv(run.output("terms.csv"), [header, *rows])
    present_study(run, compared, _opening(run.axes["model"], compared, terms), [terms_table(terms)])


def _opening(model: str, compared: RemedyComparison, terms: Sequence[Term]) -> list[str]:
    by_standing = {standing: [term.name for term in terms if term.standing is standing] for standing in TermStatus}
    unknown, missed, untested = (by_standing[s] for s in (TermStatus.UNKNOWN, TermStatus.MISSED, TermStatus.UNTESTED))
    if compared.helps(GOLD):
        both = unknown + missed
        named = f"{model} does not seem to know {len(both)} of the {len(terms)} terms: {_listed(both)}."
        sentences = [named if both else f"{model} does not know all of these terms."]
    elif compared.harms(GOLD):
        sentences = [f"{model} does worse with the meanings than without. Check the meanings and the questions."]
    elif compared.gap_is_slight:
        sentences = [f"{model} does about as well without the meanings of these {len(terms)} terms as with them."]
    else:
        sentences = [
            f"There are too few items to tell whether {model} knows these {len(terms)} terms.",
            "Add terms, or raise build.items_per_term.",
        ]
    if missed and (compared.helps(GOLD) or compared.gap_is_slight):
        sentences.append(f"On {len(missed)} terms it does no better when told the meaning, so check their questions.")
    if untested:
        sentences.append(f"{len(untested)} of the terms have fewer than {FEWEST_ITEMS} items, too few to judge singly.")
    return sentences


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more
