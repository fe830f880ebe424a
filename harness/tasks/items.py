"""What all tasks do with their items: identify them, skip broken ones, choose a subset, and add placebos."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from harness.errors import PROBLEMS_SHOWN, require
from harness.records import Dataset, Item, Row
from harness.serial import digest, seeded

T = TypeVar("T")
K = TypeVar("K")
EPOCH = "#epoch"  # each draw after the first has an id that ends in this and its number


def group_by(values: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for value in values:
        groups.setdefault(key(value), []).append(value)
    return groups


def refuse_broken_rows(problems: Sequence[str], may_skip: object) -> None:
    fix = f"Broken rows: {len(problems)}. Fix them, or leave them out with task.skip_broken=true."
    require(not problems or may_skip, "\n".join([*problems[:PROBLEMS_SHOWN], fix]))


def note_skipped(problems: Sequence[str], dataset: Dataset) -> None:
    dataset.counts["skipped_rows"] = dataset.counts.get("skipped_rows", 0) + len(problems)
    dataset.notes += [f"Skipped {problem}" for problem in problems[:PROBLEMS_SHOWN]]
    if len(problems) > PROBLEMS_SHOWN:
        dataset.notes.append(f"Skipped {len(problems) - PROBLEMS_SHOWN} more rows.")


def subset(items: Sequence[Item], limit: int | None, seed: int) -> list[Item]:
    """A seeded choice of items, in their order. A larger limit includes the items of a smaller one."""
    if limit is None:
        return list(items)
    chosen = set(sorted((item.id for item in items), key=lambda id: digest(seed, id))[:limit])
    return [item for item in items if item.id in chosen]


def numbered_repeats(items: Iterable[Item]) -> tuple[list[Item], int]:
    """The items with distinct ids, and how many were repeats. A repeat shares its original's cluster."""
    seen: Counter[str] = Counter()
    distinct = []
    for item in items:
        seen[item.id] += 1
        if seen[item.id] > 1:
            item = replace(item, id=f"{item.id}~{seen[item.id]}", cluster=item.cluster or item.id)
        distinct.append(item)
    return distinct, len(distinct) - len(seen)


def term_key(term: str) -> str:
    return term.strip().casefold()


def chosen_terms(present: set[str], wanted: int | list[str] | None, seed: int) -> set[str]:
    """The keys of the terms that `task.terms` asks for: a list of them, a seeded choice of so many, or all."""
    if not isinstance(wanted, list):
        return set(sorted(present, key=lambda term: digest(seed, term))[:wanted])
    for term in wanted:
        require(term_key(term) in present, f"task.terms: no item is about '{term}'.")
    return set(map(term_key, wanted))


def with_placebos(items: Sequence[Item], seed: int) -> list[Item]:
    """Give each item another term's meaning, from its own type (so its own language) where there is one."""
    term_meanings: dict[str, set[str]] = defaultdict(set)
    by_type: dict[str | None, set[str]] = defaultdict(set)
    for item in items:
        term_meanings[item.cluster].add(item.fields["meaning"])
        by_type[item.groups.get("type")].add(item.fields["meaning"])
    pools = {term_type: sorted(meanings) for term_type, meanings in by_type.items()}
    everything = sorted(set().union(*by_type.values()))

    def with_placebo(item: Item) -> Item:
        excluded = term_meanings[item.cluster]
        rng = seeded(seed, "placebo", item.fields)
        for pool in (pools[item.groups.get("type")], everything):
            for meaning in rng.sample(pool, min(len(pool), len(excluded) + 1)):
                if meaning not in excluded:
                    return replace(item, fields={**item.fields, "placebo": meaning})
        return item

    return [with_placebo(item) for item in items]


def with_any_placebos(items: Sequence[Item], seed: int) -> list[Item]:
    """Adds placebos to those items that have a meaning. Their other fields do not affect the choice."""
    defined = [
        replace(item, fields={"meaning": meaning}, cluster=item.cluster or meaning)
        for item in items
        if isinstance(meaning := item.fields.get("meaning"), str)
    ]
    given = {item.id: item.fields for item in with_placebos(defined, seed)}
    return [replace(item, fields={**item.fields, **given[item.id]}) if item.id in given else item for item in items]


def in_template(item: Item, template: int) -> Item:
    groups = {**item.groups, "template": f"template_{template}"}
    return replace(item, id=f"{item.id}-t{template}", template=template, groups=groups)


def rotation_of(row: Row | Item) -> tuple[str, int] | None:
    """The id of the item that this row is a rotation of, and by how many places."""
    asked = without_epoch(row.id)
    item, _, shift = asked.rpartition("@")
    is_rotation = shift.isdecimal() and row.groups.get("rotation") == f"rotation_{shift}"
    return (item + row.id[len(asked) :], int(shift)) if is_rotation else None


def without_epoch(id: str) -> str:
    item, marked, number = id.rpartition(EPOCH)
    return item if marked and number.isdecimal() else id


def question_id(row: Row | Item) -> str:
    """The id that all templates, rotations, epochs and repeats of a question share."""
    rotation = rotation_of(row)
    marks = r"(-t\d+)?(~\d+)?$" if "template" in row.groups else r"~\d+$"
    return re.sub(marks, "", without_epoch(rotation[0] if rotation else row.id))


def count_questions(rows: Iterable[Row | Item]) -> int:
    return len(set(map(question_id, rows)))


def is_clustered_by_term(row: Row | Item) -> bool:
    term = row.term if isinstance(row, Row) else str(row.fields.get("term", ""))
    return bool(term) and row.cluster == term_key(term)


def unit_of(row: Row | Item, fixed_terms: bool) -> str:
    """The row's independent unit for statistics: its cluster, or its question if the claim is about fixed terms."""
    return question_id(row) if fixed_terms and is_clustered_by_term(row) else row.cluster or row.id
