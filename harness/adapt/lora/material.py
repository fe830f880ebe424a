"""Gathering what an adapter learns from and is measured on."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from harness import paths
from harness.adapt.lora.rows import TrainingRow, training_rows
from harness.adapt.lora.sentences import Sentence, ask_teacher, read_sentences
from harness.adapt.lora.settings import Settings
from harness.adapt.lora.sifting import DROPPED, TRAINED, USED, divide, sift, tally
from harness.adapt.remedy import RemedyInput
from harness.errors import require
from harness.serial import digest, file_sha256, json_line, write_whole

BUNDLED = paths.DATA / "samples" / "newterm" / "sentences.jsonl"
_FROM_THE_GLOSSARY = "lora.extras=[definitions,questions,uses]"
_TERMS_SHOWN = 10


@dataclass(frozen=True)
class Material:
    sentences: list[Sentence]  # all, each with its fate
    rows: list[TrainingRow]
    seconds: float  # that the teacher took for the taught terms


def sentence_file(settings: Settings, lesson: RemedyInput) -> Path | None:
    config = lesson.run.config
    if settings.sentences is not None:
        return paths.user_path(settings.sentences)
    return BUNDLED if config["data"] == "sample" and config["teacher"] is None else None


def check_sources(settings: Settings, lesson: RemedyInput) -> None:
    path = sentence_file(settings, lesson)
    require(
        path or lesson.run.config["teacher"] or settings.extras,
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


def gather(settings: Settings, lesson: RemedyInput, folder: Path) -> Material:
    """Leaves the sentences and the rows in the folder, also if there is nothing to train on."""
    run, taught = lesson.run, {sense.term for sense in lesson.senses}
    written, seconds, source = _written(settings, lesson, taught)
    sentences = divide(sift(written, lesson.questions, settings.max_overlap), taught, settings.held_out, settings.seed)
    rows = training_rows(settings, lesson.senses, [sentence for sentence in sentences if sentence.fate == TRAINED])
    for name, fates in (("sentences.jsonl", USED), ("dropped.jsonl", DROPPED)):
        listing = ({"term": s.term, "sentence": s.text, "fate": s.fate} for s in sentences if s.fate in fates)
        write_whole(folder / name, b"".join(map(json_line, listing)))
    write_whole(folder / "train.jsonl", b"".join(json_line(vars(row)) for row in rows))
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
    if path := sentence_file(settings, lesson):
        sentences = read_sentences(path, lesson.glossary, run.notes)
        wanted = taught | _controls(settings, (sentence.term for sentence in sentences), taught)
        run.data_hashes[f"lora/{path.name}"] = file_sha256(path)
        source = "the sample's model-written set" if path == BUNDLED else paths.shown(path)
        return [sentence for sentence in sentences if sentence.term in wanted], 0.0, source
    if run.config["teacher"] is None:
        return [], 0.0, ""
    controls = _controls(settings, (sense.term for sense in lesson.glossary), taught)
    senses = [*lesson.senses, *(sense for sense in lesson.glossary if sense.term in controls)]
    sentences, seconds = ask_teacher(lesson.ctx, settings, senses)
    return sentences, sum(seconds[sense] for sense in lesson.senses), "the teacher"


def _controls(settings: Settings, terms: Iterable[str], taught: Collection[str]) -> set[str]:
    others = sorted(set(terms).difference(taught), key=lambda term: digest(settings.seed, "untaught", term))
    return set(others[: settings.untaught_terms if settings.held_out else 0])
