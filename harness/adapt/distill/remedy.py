"""Distillation as a remedy. conf/remedy/distill.yaml explains the settings."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from harness import paths
from harness.adapt.distill import texts
from harness.adapt.distill.texts import Example
from harness.adapt.forgetting import located, read_passages
from harness.adapt.lora.adapter import AdapterRemedy, train_adapter
from harness.adapt.lora.job import Progress
from harness.adapt.lora.rows import TrainingRow, anchors
from harness.adapt.lora.sentences import (
    DROPPED,
    TRAINED,
    Sentence,
    drop_unusable,
    read_sentences,
    sentence_file,
    timed,
    write_sentences,
)
from harness.adapt.remedy import Outcome, RemedyInput, local_model
from harness.data.replies import final_answer
from harness.errors import require
from harness.models.embeddings import embedding_version
from harness.records import Run, Status
from harness.runs.context import Context
from harness.runs.first_pass import estimate_requests
from harness.serial import file_sha256, write_jsonl
from harness.settings import PositiveShare

_DROPPED = DROPPED | {"paraphrase": "paraphrases of a question"}
_SENSES_CHECKED = 20


@dataclass(kw_only=True)
class Distillation(AdapterRemedy):
    name = "Distill"
    description = "trained to answer as it does when it is told the meanings"
    key = "distill"

    sentences: str | None
    per_sense: NonNegativeInt
    tokens_per_sentence: PositiveInt
    rows: dict[str, NonNegativeInt]
    unrelated: str
    unrelated_share: NonNegativeFloat
    max_overlap: PositiveShare
    max_similarity: PositiveShare
    embedder: str
    temperature: PositiveFloat = 1
    wording: dict[str, Any]

    def check(self, lesson: RemedyInput) -> None:
        for kind in self.rows:
            require(kind in self.wording["rows"], f"distill.rows.{kind} needs a section distill.wording.rows.{kind}.")
        few = replace(lesson, senses=lesson.senses[:_SENSES_CHECKED])
        require(self._examples(few, self._stand_ins(few)), "distill.rows leaves nothing to train on.")
        embedding_version(self.embedder)
        self._check_devices(local_model(lesson.ctx))

    def rehearse(self, lesson: RemedyInput) -> Outcome:
        rows, (role, writer) = self._examples(lesson, self._stand_ins(lesson)), self._writer(lesson.ctx)
        requests = list(texts.answer_requests(rows).values())
        if not sentence_file(self.sentences, lesson):
            requests += texts.sentence_requests(self.wording, lesson.senses, self.per_sense)
        if requests:
            estimate_requests(lesson.run, writer.config, role, requests)
        return self._planned(lesson, len(rows))

    def adapt(self, lesson: RemedyInput) -> Outcome:
        run = lesson.run
        folder = run.output(self.key)
        folder.mkdir(exist_ok=True)
        written, seconds = self._sentences(lesson)
        sentences = drop_unusable(written, lesson.questions, self.max_overlap)
        sentences = texts.without_paraphrases(lesson, sentences, self.embedder, self.max_similarity)
        made = self._examples(lesson, [sentence for sentence in sentences if not sentence.fate])
        # A team's own question may well be "What does X mean?".
        prompts = [Sentence(row.term, "" if row.sentence else row.prompt) for row in made]
        close = texts.paraphrases(lesson, prompts, self.embedder, self.max_similarity)
        rows, answering = self._answered(lesson, [row for row, same in zip(made, close, strict=True) if not same])
        rows += anchors(rows, self.anchor_share, lesson.glossary, self.seed)
        self._record(run, folder, sentences, rows, sum(close))
        require(any(row.term for row in rows), f"Nothing is left to distil on; see {paths.shown(folder)}.")

        progress = train_adapter(lesson.ctx, rows, self, folder, self.temperature)
        self._report_training(run, len(rows), progress, "KL divergence, in nats per answer token")
        _report_divergence(run, progress)
        return self._outcome(lesson.ctx, folder, seconds + answering + progress.seconds)

    def _answered(self, lesson: RemedyInput, rows: list[Example]) -> tuple[list[TrainingRow], float]:
        """Has the missing answers written, and leaves out a row that gets none."""
        if not (requests := texts.answer_requests(rows)):
            return list(rows), 0.0
        role, writer = self._writer(lesson.ctx)
        replies, seconds = timed(writer, role, list(requests.values()), "Writing answers")
        for number, reply in zip(requests, replies, strict=True):
            if reply.status is not Status.REFUSED:
                rows[number] = replace(rows[number], completion=final_answer(reply.text))
        return [row for row in rows if row.completion], sum(seconds)

    def _writer(self, ctx: Context) -> tuple[str, Context]:
        """The teacher if there is one, which may need its own token limit to think. Else the model itself."""
        if ctx.settings.teacher:
            return "teacher", ctx
        return "model", ctx.changed({"model.max_tokens": self.tokens_per_sentence})

    def _sentences(self, lesson: RemedyInput) -> tuple[list[Sentence], float]:
        if path := sentence_file(self.sentences, lesson):
            lesson.run.data_hashes[f"distill/{path.name}"] = file_sha256(path)
            taught = {sense.term for sense in lesson.senses}
            return [s for s in read_sentences(path, lesson.glossary, lesson.run.notes) if s.term in taught], 0.0
        if not self.per_sense:
            return [], 0.0
        role, writer = self._writer(lesson.ctx)
        requests = texts.sentence_requests(self.wording, lesson.senses, self.per_sense)
        replies, seconds = timed(writer, role, requests, "Writing sentences")
        senses = (sense for sense in lesson.senses for _ in range(self.per_sense))
        return list(map(texts.sentence_in, replies, senses)), sum(seconds)

    def _stand_ins(self, lesson: RemedyInput) -> list[Sentence]:
        """The sentences as far as they are known without asking."""
        if path := sentence_file(self.sentences, lesson):
            return read_sentences(path, lesson.glossary, [])
        return [Sentence(sense.term, sense.term, sense.meaning) for sense in lesson.senses if self.per_sense]

    def _examples(self, lesson: RemedyInput, usable: list[Sentence]) -> list[Example]:
        rows = list(texts.examples(self.wording, self.rows, lesson.senses, usable, self.seed))
        passages = read_passages(located(self.unrelated, "unrelated.txt"), "distill.unrelated")
        return rows + texts.unrelated(self.wording, passages, round(self.unrelated_share * len(rows)), self.seed)

    def _record(self, run: Run, folder: Path, sentences: list[Sentence], rows: list[TrainingRow], asked: int) -> None:
        sentences = [replace(sentence, fate=sentence.fate or TRAINED) for sentence in sentences]
        write_sentences(folder, sentences)
        write_jsonl(folder / "train.jsonl", (vars(row) for row in rows))
        fates = Counter(sentence.fate for sentence in sentences)
        run.metrics |= {f"distill/dropped/{fate}": fates[fate] for fate in _DROPPED}
        run.metrics |= {"distill/sentences": fates[TRAINED], "distill/rows": len(rows), "distill/dropped/rows": asked}
        dropped = [f"{fates[fate]:,} {said}" for fate, said in _DROPPED.items() if fates[fate]]
        dropped += [f"{asked:,} rows that ask what a question asks"] * bool(asked)
        run.notes.append(
            f"Distill has {len(rows):,} rows, built on {fates[TRAINED]:,} sentences and the glossary. "
            f"Dropped: {'; '.join(dropped) or 'none'}."
        )


def _report_divergence(run: Run, progress: Progress) -> None:
    """Over a tenth of the steps, since a single batch says little."""
    steps = max(1, len(progress.losses) // 10)
    first, last = fmean(progress.losses[:steps]), fmean(progress.losses[-steps:])
    run.metrics |= {"distill/divergence_first": first, "distill/divergence_last": last}
    run.notes.append(f"Distill's divergence from its teacher went from {first:.2f} to {last:.2f} nats a token.")
