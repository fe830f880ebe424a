"""Labelled answers made from the graph, on which recipe=agreement can test a checker."""

from harness import paths
from harness.data.judgments import HEADER, gold_cell
from harness.data.spreadsheet import write_csv
from harness.errors import UserError
from harness.records import Run
from harness.runs.assembly import assemble
from harness.tasks.quacer.task import QuaCer

PAIRS = "pairs.tsv"


def write_pairs(run: Run, show_aliases: bool) -> None:
    """For each path drawn: the answer's aliases as right, and the other options as wrong."""
    task = assemble(run.config).task
    if not isinstance(task, QuaCer):
        raise UserError("recipe=quacer_pairs draws from a graph. Add task=quacer.")
    dataset = task.load()
    run.data, run.data_hashes, run.notes = dataset.description, dataset.files, dataset.notes
    entity = task.corpus.graph.entity
    rows = []
    seen = set()
    for item in dataset.items:
        drawn = item.fields["drawn"]
        if drawn.path in seen:
            continue
        seen.add(drawn.path)
        answer = entity(drawn.path[-1].tail)
        gold = gold_cell(list(answer.aliases) if show_aliases else [answer.name])
        rows += [(item.question, gold, alias, "Yes") for alias in answer.aliases]
        rows += [
            (item.question, gold, entity(edge.tail).name, "No") for edge in drawn.options if edge.tail != answer.id
        ]
    write_csv(run.output(PAIRS), [HEADER, *rows], delimiter="\t")
    run.metrics = {"questions": len(seen), "pairs": len(rows), "acceptable": sum(row[-1] == "Yes" for row in rows)}
    print(
        f"{len(rows)} pairs on {len(seen)} questions, {run.metrics['acceptable']} of them right. To test a checker:\n"
        f"python -m harness recipe=agreement data={paths.shown(run.output(PAIRS))} judges=[quacer,llm] "
        "model@grader=flan-t5-base"
    )
