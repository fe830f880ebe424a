"""Turning the checked rows of a NewTerm file into items."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from harness.records import Form, Item, Reply, Status
from harness.serial import digest
from harness.tasks.items import term_key

LETTERS = ("A", "B", "C", "D")
TYPE_NAMES = {
    "new words not deduced": "new_words",
    "new phrases not deduced": "new_phrases",
    "frequently word not deduced": "new_senses",
}


def item_of(subtask: str, row: Mapping[str, Any]) -> Item:
    term, meaning, question = (row[name].strip() for name in ("term", "meaning", "question"))
    fields = {"term": term, "meaning": meaning} | ({"split": row["split"]} if subtask == "coma" else {})
    options = () if subtask == "csj" else tuple(option.strip() for option in row["choices"])
    gold = LETTERS[int(row["gold"])] if options else row["gold"]
    term_type = (row.get("type") or "").strip()
    groups = {"task": subtask} | ({"type": TYPE_NAMES.get(term_type, term_type)} if term_type else {})
    # A model that merely favours the term gains on one side of each of these splits, and loses on the other.
    if subtask == "cost":
        groups["answer"] = "cost_term" if term_key(options[int(row["gold"])]) == term_key(term) else "cost_other"
    elif subtask == "csj":
        groups["answer"] = "csj_true" if gold else "csj_false"
    return Item(
        id=f"{subtask}-{digest(fields, question, options, gold, length=12)}",
        form=Form.CHOICE if options else Form.TRUTH,
        kind=subtask,
        question=question,
        options=options,
        labels=LETTERS[: len(options)],
        gold=gold,
        fields=fields,
        cluster=term_key(term),
        part=subtask,
        groups=groups,
    )


def in_template(item: Item, template: int) -> Item:
    groups = {**item.groups, "template": f"template_{template}"}
    return replace(item, id=f"{item.id}-t{template}", template=template, groups=groups)


def with_response(item: Item, row: Mapping[str, Any]) -> Item:
    if row["response"] is None:
        reply = Reply(status=Status.ERROR, error="The recorded response is null.")
    else:
        reply = Reply(text=row["response"])
    return replace(in_template(item, int(row["prompt_id"])), recorded=reply)
