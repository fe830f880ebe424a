"""LoRA as a remedy: gather sentences, train an adapter, and measure what it learnt."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from harness import paths
from harness.adapt.lora.adapter import AdapterRemedy, train_adapter
from harness.adapt.lora.held_out import Measured, losses, report_losses
from harness.adapt.lora.job import ADAPTER
from harness.adapt.lora.rows import TrainingRow, anchors, sentence_row, training_rows
from harness.adapt.lora.sentences import (
    BUNDLED,
    DROPPED,
    HELD_OUT,
    TRAINED,
    UNTAUGHT,
    USED,
    Sentence,
    ask_teacher,
    divide,
    drop_unusable,
    read_sentences,
    sentence_file,
    tally,
    teacher_requests,
    write_sentences,
)
from harness.adapt.lora.settings import Settings
from harness.adapt.remedy import Outcome, RemedyInput, local_model
from harness.errors import require
from harness.records import Sense
from harness.runs.first_pass import estimate_requests
from harness.serial import digest, file_sha256, write_jsonl

_FROM_THE_GLOSSARY = "lora.extras=[definitions,questions,uses]"
_TERMS_SHOWN = 10


@dataclass(frozen=True)
class Material:
    sentences: list[Sentence]  # all, each with its fate
    rows: list[TrainingRow]
    seconds: float  # that the teacher took for the taught terms


def check_sources(settings: Settings, lesson: RemedyInput) -> None:
    path = sentence_file(settings.sentences, lesson)
    require(
        path or lesson.run.settings.teacher or settings.extras,
        "LoRA has nothing to learn from. Add one of:\n"
        "  model@teacher=NAME, a model that writes sentences with the terms\n"
        "  lora.sentences=FILE, a table with the columns term and sentence\n"
        f"  {_FROM_THE_GLOSSARY}, to learn from the glossary alone",
    )
    if path:
        covered = {sentence.term for sentence in read_sentences(path, lesson.senses, [])}
        require(
            covered, f"{paths.shown(path)} has no sentence for any term to teach, such as '{lesson.senses[0].term}'."
        )


def gather(settings: "Lora", lesson: RemedyInput, folder: Path) -> Material:
    """Leaves the sentences and the rows in the folder, also if there is nothing to train on."""
    run, taught = lesson.run, {sense.term for sense in lesson.senses}
    written, seconds, source = _written(settings, lesson, taught)
    sentences = divide(
        drop_unusable(written, lesson.questions, settings.max_overlap), taught, settings.held_out, settings.seed
    )
    rows = training_rows(settings, lesson.senses, [sentence for sentence in sentences if sentence.fate == TRAINED])
    rows += anchors(rows, settings.anchor_share, lesson.glossary, settings.seed)
    write_sentences(folder, sentences)
    write_jsonl(folder / "train.jsonl", (vars(row) for row in rows))
    account = f"LoRA's sentences came from {source}. {tally(sentences)}" if source else ""
    require(
        rows,
        f"{account or 'Right and wrong uses need two terms with different meanings.'}\n"
        f"Nothing is left to train on; see {paths.shown(folder / 'dropped.jsonl')}.\n"
        f"Use a stronger teacher, your own lora.sentences=FILE, or {_FROM_THE_GLOSSARY}.",
    )
    run.notes.append(account or "LoRA learnt from the glossary alone.")
    if missed := sorted(taught - {row.term for row in rows}):
        shown = ", ".join(missed[:_TERMS_SHOWN]) + (", ..." if len(missed) > _TERMS_SHOWN else "")
        run.notes.append(f"LoRA had no row for {len(missed)} of {len(taught)} terms, whose items still count: {shown}.")
    counts = Counter(sentence.fate for sentence in sentences)
    run.metrics |= {f"lora/sentences/{fate}": counts[fate] for fate in USED}
    run.metrics |= {f"lora/dropped/{fate}": counts[fate] for fate in DROPPED}
    run.metrics |= {"lora/rows": len(rows), "lora/terms_without_rows": len(missed)}
    return Material(sentences, rows, seconds)


def _written(settings: Settings, lesson: RemedyInput, taught: set[str]) -> tuple[list[Sentence], float, str]:
    """The sentences, the seconds that they took, and their source in words."""
    run = lesson.run
    if path := sentence_file(settings.sentences, lesson):
        sentences = read_sentences(path, lesson.glossary, run.notes)
        wanted = taught | _controls(settings, (sentence.term for sentence in sentences), taught)
        run.data_hashes[f"lora/{path.name}"] = file_sha256(path)
        source = "the sample's model-written set" if path == BUNDLED else paths.shown(path)
        return [sentence for sentence in sentences if sentence.term in wanted], 0.0, source
    if run.settings.teacher is None:
        return [], 0.0, ""
    sentences, seconds = ask_teacher(lesson.ctx, settings, _to_write_for(settings, lesson, taught))
    return sentences, sum(seconds[sense] for sense in lesson.senses), "the teacher"


def _to_write_for(settings: Settings, lesson: RemedyInput, taught: set[str]) -> list[Sense]:
    controls = _controls(settings, (sense.term for sense in lesson.glossary), taught)
    return [*lesson.senses, *(sense for sense in lesson.glossary if sense.term in controls)]


def _controls(settings: Settings, terms: Iterable[str], taught: Collection[str]) -> set[str]:
    others = sorted(set(terms).difference(taught), key=lambda term: digest(settings.seed, "untaught", term))
    return set(others[: settings.untaught_terms if settings.held_out else 0])


@dataclass(kw_only=True)
class Lora(Settings, AdapterRemedy):
    name = "LoRA"
    description = "trained on sentences with the terms"

    def check(self, lesson: RemedyInput) -> None:
        check_sources(self, lesson)
        self._check_devices(local_model(lesson.ctx))

    def rehearse(self, lesson: RemedyInput) -> Outcome:
        taught, path = {sense.term for sense in lesson.senses}, sentence_file(self.sentences, lesson)
        count = sum(sentence.term in taught for sentence in read_sentences(path, lesson.glossary, [])) if path else 0
        if not path and lesson.run.settings.teacher:
            teacher, requests = teacher_requests(lesson.ctx, self, _to_write_for(self, lesson, taught))
            estimate_requests(lesson.run, teacher.config, "teacher", requests)
            count = self.per_sense * len(lesson.senses)
        lesson.run.notes.append("LoRA's test on held-out sentences is not counted.")
        return self._planned(lesson, count + len(training_rows(self, lesson.senses, [])))

    def adapt(self, lesson: RemedyInput) -> Outcome:
        run, model = lesson.run, local_model(lesson.ctx)
        folder = run.output("lora")
        folder.mkdir(parents=True, exist_ok=True)
        material = gather(self, lesson, folder)
        if self.steps and self.epochs:
            run.notes.append(f"LoRA trains for lora.steps={self.steps}; lora.epochs counts only with lora.steps=null.")
        self.steps_for(len(material.rows))  # refuses a training beyond the limit before anything is measured

        held = [sentence for sentence in material.sentences if sentence.fate in (HELD_OUT, UNTAUGHT)]
        probes = [sentence_row(self, sentence) for sentence in held]
        before = losses(lesson.ctx, model, {}, probes, "Held-out loss before")
        progress = train_adapter(lesson.ctx, material.rows, self, folder)
        adapted = {"adapter": str(folder / ADAPTER)}
        after = losses(lesson.ctx, model, adapted, probes, "Held-out loss after")

        measured = [
            Measured(sentence.term, sentence.text, sentence.fate == HELD_OUT, *pair)
            for sentence, *pair in zip(held, before, after, strict=True)
        ]
        write_jsonl(folder / "held_out.jsonl", (vars(entry) for entry in measured))
        if measured:
            report_losses(run, measured)
        else:
            run.notes.append("LoRA had no held-out sentences, so their loss is not measured.")
        self._report_training(run, len(material.rows), progress, "nats per answer token")
        return self._outcome(lesson.ctx, folder, material.seconds + progress.seconds)
