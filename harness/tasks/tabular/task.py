"""What task=choice and task=qa share: the table, its broken rows, and worked examples drawn from it."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

from pydantic import PositiveInt

from harness import paths
from harness.data import nested, tables
from harness.data.columns import NAMES, BadCell, Columns, as_text, expected_names, is_missing
from harness.data.grids import Grid
from harness.data.published import located
from harness.data.tables import Record, Table, read_table
from harness.errors import UserError, require
from harness.parts import Task
from harness.records import CHAT, Dataset, Form, Item, Reply, Status
from harness.serial import digest, file_sha256
from harness.tasks.items import note_skipped, numbered_repeats, refuse_broken_rows, subset, term_key, with_any_placebos
from harness.tasks.tabular.layout import as_chat, by_position, lacks_header

T = TypeVar("T")

MAX_SHOTS = 100
MAX_GROUPS = 200


@dataclass(kw_only=True)
class TabularTask(Task):
    form: ClassVar[Form]
    kind: ClassVar[str]

    header: bool | Literal["auto"] = "auto"
    columns: dict[str, Any] = field(default_factory=dict)
    breakdowns: list[str] = field(default_factory=list)
    examples: str | None = None
    examples_split: str | None = None
    skip_broken: bool = False
    reply_tokens: PositiveInt | None = None  # applied to the model's settings when the config is composed
    sheet: str | int | None = None
    sample: str | None = None
    dataset: str | None = None
    subset: str | int | None = None
    split: str | None = None
    revision: str | None = None
    data: str | None = None
    limit: int | None = None
    seed: int = 0
    recorded: bool = False

    @abstractmethod
    def with_answers(self, columns: Columns, rows: list[tuple[Record, Item]], dataset: Dataset) -> list[Item]:
        """The items with their gold answers and options."""

    def default_file(self) -> Path:
        raise UserError(f"task={self.kind} needs your questions: data=FILE. To try it out, use data=sample.")

    def arranged(self, items: list[Item], examples: bool) -> list[Item]:
        return items

    def forms(self) -> frozenset[Form]:
        return frozenset({self.form})

    def load(self) -> Dataset:
        dataset = Dataset(items=[], description="", axes={"data": self.data or "published"})
        data = self.data or (self.dataset and f"{tables.PREFIX}{self.dataset}")
        table = self._table(data, self.split, dataset)
        dataset.description = "the bundled sample (model-written)" if self.data == "sample" else table.name
        if self.recorded and self.data:
            dataset.axes["model"] = Path(self.data).stem
        items, repeats = numbered_repeats(self._items(table, dataset))
        if repeats:
            dataset.notes.append(f"{repeats} rows repeat an earlier question or id. Each is scored.")
        chosen = subset(with_any_placebos(items, self.seed), self.limit, self.seed)
        if not self.recorded:
            chosen = self._with_shots(chosen, self._examples(data, dataset) or items)
        dataset.items = self.arranged(chosen, examples=False)
        return dataset

    def read_each(
        self, table: Table, rows: Iterable[tuple[Record, T]], read: Callable[[Record, T], Any], dataset: Dataset
    ) -> list[tuple[Record, Any]]:
        """Applies `read` to each row. A row that it rejects stops the run, unless task.skip_broken is set."""
        good, problems = [], []
        for record, value in rows:
            try:
                good.append((record, read(record, value)))
            except BadCell as problem:
                problems.append(f"{table.where(record)}: {problem}.")
        refuse_broken_rows(problems, good and self.skip_broken)
        note_skipped(problems, dataset)
        return good

    def _examples(self, data: str | None, dataset: Dataset) -> list[Item]:
        """Reads the worked examples. A local copy of a task's dataset may lack their split, and then has none."""
        if not (self.examples or self.examples_split):
            return []
        if self.examples or not (self.dataset and self.data):
            return self._items(
                self._table(self.examples or data, self.examples_split, dataset), replace(dataset, counts={})
            )
        try:
            source = self._table(data, self.examples_split, dataset) if _has_splits(data) else None
        except tables.NoSuchSplit:
            source = None
        return self._items(source, replace(dataset, counts={})) if source else []

    def _table(self, data: str | None, split: str | None, dataset: Dataset) -> Table:
        if _has_splits(data):
            table = tables.read_dataset(str(data), _text(self.subset), split, self.revision)
            dataset.files[table.name] = digest(repr(table.records), length=64)
        else:
            part = self.subset if data == self.data else None
            # A file that stands in for a task's own dataset is one split of it.
            require(
                self.dataset or not (split or part), "Only a Hugging Face dataset has splits and subsets, not a file."
            )
            sample = paths.DATA / "samples" / (self.sample or self.kind) / "questions.jsonl"
            path = self.default_file() if data is None else sample if data == "sample" else located(data)
            table = read_table(path, expected_names(self.columns), _text(self.sheet), self._lacks_header)
            dataset.files[path.name] = file_sha256(path)
        require(table.records, f"{table.name} holds no rows.")
        return table

    def _lacks_header(self, grid: Grid) -> bool:
        if self.header == "auto":
            return lacks_header(grid, expected_names(self.columns), self.form is Form.CHOICE)
        return not self.header

    def _columns(self, table: Table) -> Columns:
        if not table.has_header:
            return Columns(table, by_position(table, self.columns, self.form is Form.CHOICE), "task.columns")
        asked = [self.columns.get("question") or "question", *NAMES["question"][1]]
        if not {tables.column_key(str(name)) for name in asked} & set(map(tables.column_key, table.columns)):
            nested.unfold(table)
        return Columns(table, self.columns, "task.columns")

    def _items(self, table: Table, dataset: Dataset) -> list[Item]:
        columns, first_note = self._columns(table), len(dataset.notes)
        roles = {"question": columns.required("question")} | {
            role: column
            for role in ("context", "id", "cluster", "term", "meaning")
            if (column := columns.optional(role))
        }
        prediction = columns.required("prediction") if self.recorded else None
        # A local copy of a task's own dataset may lack a column, as MMLU's files for single subjects do.
        wanted = [name for name in self.breakdowns if not self.dataset or columns.has(name)]
        table.notes += [
            f"{table.name} has no column '{name}' to break the score down by."
            for name in self.breakdowns
            if name not in wanted
        ]
        groups = [columns.named(name, "task.breakdowns") for name in wanted]

        def base_item(record: Record, _: None) -> Item:
            values = {role: record.fields.get(column) for role, column in roles.items()}
            chat = as_chat(values["question"], roles["question"])
            cells = {
                role: as_text(value, roles[role]).strip()
                for role, value in values.items()
                if not (chat and role == "question")
            }
            if chat and chat[-1]["role"] != "user":
                raise BadCell(
                    f"'{roles['question']}' must end with a message of the user, and the gold have a field of its own"
                )
            if chat:
                cells["question"] = chat[-1]["content"]
            if not cells["question"].strip():
                raise BadCell(f"'{roles['question']}' is empty")
            known: dict[str, Any] = {role: cells[role] for role in ("term", "meaning") if cells.get(role)}
            known |= {CHAT: chat[:-1]} if chat else {}
            return Item(
                id=cells.get("id", ""),
                form=self.form,
                kind=self.kind,
                question=cells["question"],
                gold=None,
                fields={"context": cells.get("context", ""), "row": record.fields, **known},
                cluster=cells.get("cluster") or term_key(cells.get("term", "")),
                groups={name: as_text(record.fields.get(name), name).strip() or "(none)" for name in groups},
                recorded=_recorded(record, prediction, table) if prediction else None,
            )

        rows = self.read_each(table, ((record, None) for record in table.records), base_item, dataset)
        items = self.with_answers(columns, rows, dataset)
        dataset.notes[first_note:first_note] = dict.fromkeys(table.notes)
        for name in groups:
            count = len({item.groups[name] for item in items})
            require(count <= MAX_GROUPS, f"task.breakdowns: '{name}' has {count} values; the limit is {MAX_GROUPS}.")
        return [replace(item, id=item.id or key, cluster=item.cluster or key) for item in items for key in [_key(item)]]

    def _with_shots(self, items: list[Item], source: Sequence[Item]) -> list[Item]:
        """Gives all items the same seeded examples, so that prompts share a prefix, but none from their cluster."""
        distinct = {_key(item): item for item in source}
        keys = sorted(distinct, key=lambda key: digest(self.seed, "shots", key))[: 2 * MAX_SHOTS]
        pool = self.arranged([distinct[key] for key in keys], examples=True)
        marks = {*keys, *(shot.cluster for shot in pool)}
        filtered = {
            item.id: [
                shot for key, shot in zip(keys, pool, strict=True) if key != mine and shot.cluster != item.cluster
            ]
            for item in items
            if (mine := _key(item)) in marks or item.cluster in marks
        }
        # Every item gets as many, so that a prompt which fits one fits all.
        count = min([MAX_SHOTS, len(pool), *map(len, filtered.values())])
        shared = tuple(pool[:count])
        return [
            replace(item, shots=tuple(filtered[item.id][:count]) if item.id in filtered else shared) for item in items
        ]


def _key(item: Item) -> str:
    """A hash that two copies of a question share, whatever their case, spacing and order of options."""
    asked = " ".join(item.question.casefold().split()).rstrip("? ")
    chat = [item.fields[CHAT]] if item.fields.get(CHAT) else []
    return digest(asked, item.fields["context"], item.fields.get("term"), sorted(item.options), *chat, length=12)


def _has_splits(data: str | None) -> bool:
    return data not in (None, "sample") and tables.names_a_dataset(str(data))


def _recorded(record: Record, column: str, table: Table) -> Reply:
    value = record.fields.get(column)
    if isinstance(value, list):
        value = value[0] if value else ""
    if is_missing(value):
        return Reply(status=Status.ERROR, error=f"{table.where(record)} has no '{column}'.")
    return Reply(text=as_text(value, column))


def _text(name: str | int | None) -> str | None:
    return None if name is None else str(name)
