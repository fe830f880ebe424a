"""ROME and MEMIT as remedies. conf/editing/shared.yaml explains the settings."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from harness import paths
from harness.adapt.deploy import as_adapter, write_as_adapter
from harness.adapt.editing.layout import layout_of
from harness.adapt.editing.measure import Examiner, add_retention, add_similarity
from harness.adapt.editing.plan import Fact, Method, Plan, facts_of, in_groups, published_for
from harness.adapt.remedy import Outcome, Remedy, RemedyInput, Treatment, deploy_folder, local_model, untrained
from harness.data.documents import corpus_files, texts_in
from harness.data.text import check_size
from harness.errors import UserError, require, require_extra
from harness.models.embeddings import embedding_version, encodable
from harness.models.local import weights
from harness.models.local.model import LocalModel
from harness.parts import Model
from harness.records import Request, Sense
from harness.runs.first_pass import estimate_requests
from harness.serial import seeded, write_jsonl
from harness.settings import NonEmpty

if TYPE_CHECKING:
    from harness.adapt.editing.editor import Editor, Saved

_PASSAGE_CHARACTERS = 1000
_MOST_CHARACTERS_PER_TOKEN = 8


@dataclass(kw_only=True)
class Editing(Remedy):
    method: ClassVar[Method]

    group_size: PositiveInt | None
    shuffle: bool
    question: str
    paraphrase: str
    target: str
    layers: list[int] | None
    steps: PositiveInt | None
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat | None
    clamp: PositiveFloat | None
    kl_factor: NonNegativeFloat
    stop_loss: NonNegativeFloat
    prefixes: NonNegativeInt
    prefix_lengths: list[PositiveInt]
    openers: Annotated[list[NonEmpty], Field(min_length=1)]
    corpus: str | None
    corpus_column: str
    corpus_tokens: PositiveInt
    embedder: str
    max_tokens: PositiveInt
    retention_window: PositiveInt
    retention_step: PositiveInt
    retention_limit: NonNegativeInt
    seed: int = 0

    def __post_init__(self) -> None:
        require(self.steps != 1, f"{self.method}.steps must be at least 2, since the last step only measures.")

    def obstacle(self, model: Model) -> str:
        if not isinstance(model, LocalModel):
            return "It changes weights, so it needs a local model."
        try:
            require_extra("adapt", "It")
            require(not model.edits, "It starts from plain weights. Leave out model.edits.")
            require(
                not model.bits or model.weights.in_own_int8,
                "It takes quantised weights only in 8 bits on an x86 CPU. Leave out model.bits.",
            )
            layout_of(weights.skeleton(model.weights))
        except UserError as problem:
            return str(problem)
        return ""

    def check(self, lesson: RemedyInput) -> None:
        self.plan(local_model(lesson.ctx))
        self.facts(lesson.senses)
        self._corpus([])
        embedding_version(self.embedder)

    def rehearse(self, lesson: RemedyInput) -> Outcome:
        facts, run = self.facts(lesson.senses), lesson.run
        groups, stand_in = self._groups(lesson, facts), untrained(lesson.ctx, self.name)
        asked = [Request.of(text) for fact in facts for text in (fact.question, fact.paraphrase)]
        for treatment in (Treatment(), stand_in):
            plain = Treatment(model=treatment.model | {"chat_template": "none", "max_tokens": self.max_tokens})
            estimate_requests(run, plain.applied_to(run.config, self.name), "model", asked)
        run.notes.append(f"{self.name} would make {len(facts):,} edits. Its test of retention is not counted.")
        return Outcome(treatments=[replace(stand_in, terms=[f.term for f in group]) for group in groups], seconds=0)

    def adapt(self, lesson: RemedyInput) -> Outcome:
        try:
            return self._adapt(lesson)
        except RuntimeError as error:
            if not weights.is_out_of_memory(error):
                raise
        raise UserError(
            f"Editing does not fit in memory. Lower {self.method}.prefixes, or use model.dtype=bfloat16 or "
            "model.device_map=auto. With the same settings, the edits so far are kept."
        )

    def _adapt(self, lesson: RemedyInput) -> Outcome:
        from harness.adapt.editing.editor import Editor, edit_groups, retention, write_index

        run, facts, model = lesson.run, self.facts(lesson.senses), local_model(lesson.ctx)
        weights.release(keep=[model.weights])
        plan = self.plan(model)
        editor = Editor(model, plan, self._corpus(run.notes), lesson.ctx.cached)
        shuffled = seeded(self.seed, "edits").sample(facts, len(facts))
        folder = run.output(self.method)
        folder.mkdir(exist_ok=True)
        saved = edit_groups(editor, self._groups(lesson, shuffled if self.shuffle else facts), folder)
        write_index(folder / "edits.json", plan, editor, saved)
        self._describe(lesson, plan, editor, saved)

        examiner = Examiner(lesson.ctx, self.embedder, self.max_tokens)
        unedited = examiner.define(facts)
        edited = [
            each for file, group in saved.items() for each in examiner.define(group.facts, file, len(group.facts))
        ]
        write_jsonl(folder / "definitions.jsonl", (asdict(each) for each in [*unedited, *edited]))
        add_similarity(run, self.name, unedited, edited)
        if chain := shuffled[: self.retention_limit]:
            points = retention(editor, examiner, chain, self.retention_window, self.retention_step)
            ends = [(end, each) for point in points for end in ("first", "latest") for each in getattr(point, end)]
            write_jsonl(folder / "retention.jsonl", ({"end": e, **asdict(d)} for e, d in ends))
            add_retention(run, self.name, self.retention_window, points)

        outcome = Outcome(
            treatments=[
                Treatment(model={"edits": str(file)}, terms=[fact.term for fact in group.facts])
                for file, group in saved.items()
            ],
            seconds=editor.seconds + sum(group.seconds for group in saved.values()),
        )
        if len(saved) > 1 or model.adapter:
            return outcome
        (group,) = saved.values()
        write_as_adapter(deploy_folder(run, self.name), group.factors, model)
        return as_adapter(outcome, model)

    def _groups(self, lesson: RemedyInput, facts: Sequence[Fact]) -> list[Sequence[Fact]]:
        if lesson.names_terms or self.group_size is None:
            return list(in_groups(facts, self.group_size))
        lesson.run.notes.append(f"{self.name} puts all edits into one model, since the questions name no term.")
        return [facts]

    def facts(self, senses: Sequence[Sense]) -> list[Fact]:
        return facts_of(senses, question=self.question, paraphrase=self.paraphrase, target=self.target)

    def plan(self, model: LocalModel) -> Plan:
        """These settings, with the model family's published ones for those left null."""
        skeleton = weights.skeleton(model.weights)
        layout = layout_of(skeleton)
        settings: dict[str, Any] = {"method": self.method, "statistics": True}
        settings |= published_for(skeleton.config.model_type, layout, self.method) | self._given()
        plan = Plan(**{field.name: settings[field.name] for field in fields(Plan) if field.name in settings})
        highest = layout.highest
        require(
            plan.layers
            and plan.layers == sorted(set(plan.layers))
            and 0 <= plan.layers[0] <= plan.layers[-1] <= highest,
            f"{self.method}.layers must ascend, from 0 to {highest}: an edit acts only through the layers above it.",
        )
        return plan

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def _corpus(self, notes: list[str]) -> list[str] | None:
        if self.corpus is None:
            return None
        return read_corpus(paths.user_path(self.corpus), self.corpus_column, self.corpus_tokens, self.seed, notes)

    def _describe(self, lesson: RemedyInput, plan: Plan, editor: "Editor", saved: "Saved") -> None:
        run, searches = lesson.run, [search for group in saved.values() for search in group.searches]
        run.metrics |= {f"{self.method}/edits": len(searches), f"{self.method}/groups": len(saved)}
        for loss in ("first_loss", "last_loss"):
            run.metrics[f"{self.method}/{loss}"] = sum(search[loss] for search in searches) / len(searches)
        largest = max(len(group.facts) for group in saved.values())
        run.notes.append(
            f"{self.name} edited {len(lesson.senses)} senses as {len(searches)} terms into layers {plan.layers}. "
            f"A question is asked with its own group's edits in force, which are at most {largest}."
        )
        if guarded := sum(search.get("guarded", False) for search in searches):
            run.notes.append(f"{self.name}: {guarded} edits use the bare question's key alone (see edits.json).")
        moment = next(iter(editor.moments.values()), None)
        if moment and moment.tokens < 2 * len(moment.matrix):
            run.notes.append(
                f"{self.name}: {moment.tokens:,} tokens are few for keys of width {len(moment.matrix):,}, so the "
                f"statistics protect little. Use a larger {self.method}.corpus or {self.method}.corpus_tokens."
            )


@dataclass(kw_only=True)
class Rome(Editing):
    name = "ROME"
    description = "meanings written into one layer"
    method = "rome"

    statistics: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.layers is None or len(self.layers) == 1, "ROME edits one layer, as in rome.layers=[5].")
        require(self.statistics or self.corpus is None, "rome.corpus is only read with rome.statistics=true.")


@dataclass(kw_only=True)
class Memit(Editing):
    name = "MEMIT"
    description = "meanings written into several layers"
    method = "memit"

    joint: bool
    preservation: PositiveFloat | None


def read_corpus(path: Path, column: str, tokens: int, seed: int, notes: list[str]) -> list[str]:
    """Passages in a seeded order: enough of them for so many tokens, or all."""
    files = corpus_files(path, notes)
    check_size(path, sum(file.stat().st_size for file in files))
    documents = (text.strip() for file in files for text in texts_in(file, column, "corpus_column", notes)[0])
    passages = [
        text[start : start + _PASSAGE_CHARACTERS]
        for text in documents
        for start in range(0, len(text), _PASSAGE_CHARACTERS)
    ]
    require(passages, f"The corpus {paths.shown(path)} holds no text.")
    seeded(seed, "corpus").shuffle(passages)
    chosen, room = [], tokens * _MOST_CHARACTERS_PER_TOKEN
    while passages and room > 0:
        chosen.append(encodable(passages.pop()))
        room -= len(chosen[-1])
    return chosen
