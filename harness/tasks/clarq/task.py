"""The ClarQ-LLM task: which quests to play, under which rules, and what to measure."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import PositiveInt

from harness import paths
from harness.entry import Entry
from harness.errors import UserError, require
from harness.parts import Model, Play, Prompt, Task
from harness.records import Dataset, Episode, Form, Item, Measure, Reply, Row, Run, Verdict
from harness.report import Table, TaskTable
from harness.serial import file_sha256
from harness.tasks.clarq import files
from harness.tasks.clarq.dialogue import OBTAINED, Dialogue, Tally, transcript_details
from harness.tasks.clarq.files import Located, is_result_file
from harness.tasks.clarq.provider import (
    FIXED_LINES,
    DecisionReader,
    GeneralProvider,
    Mode,
    MultiInfoProvider,
    uses_likelihood,
)
from harness.tasks.clarq.quest import Language, Quest, Wording
from harness.tasks.clarq.seeker import Seeker
from harness.tasks.clarq.text import FarewellRule
from harness.tasks.items import numbered_repeats, subset

MODEL_TURNS, PERSON_TURNS = 12, 13
BY_SIZE = "facts to obtain"
FLAG_NOTES = {
    "turn_limit": "{} dialogues reached the turn limit without a farewell (flag `turn_limit`).",
    "cut_turn": "{} dialogues kept a turn that hit the token limit (flag `cut_turn`).",
    "leak_blocked": "In {} dialogues a provider's line held an unearned fact and was replaced (flag `leak_blocked`).",
}


@dataclass(kw_only=True)
class ClarQ(Task):
    measures = (
        Measure("success_rate"),
        Measure("facts_obtained"),
        Measure("query_discrepancy", None, lower_is_better=True),
        Measure("success_discrepancy", None, lower_is_better=True),
        Measure("query_length", None, lower_is_better=True),
    )

    language: Language | None = None
    split: Literal["test", "dev", "all"] | None = None
    multi_info: bool = False
    provider_mode: Mode = "auto"
    attempts: PositiveInt = 3
    max_turns: PositiveInt | None = None
    farewell: FarewellRule = "any_case"
    keep_cut_turns: bool = False
    at_once: PositiveInt | None = None
    slot: Literal["l2l", "h2l", "h2h"] = "l2l"
    results: str | None = None
    wording: dict[str, Any]
    provider: Model | None = None
    data: str | None = None
    limit: int | None = None
    seed: int = 0
    recorded: bool = False
    person: bool = False

    def __post_init__(self) -> None:
        require(
            not (self.recorded and self.data in (None, "sample")),
            "model=recorded scores transcripts from a file. Name it with data=FILE.",
        )

    def forms(self) -> frozenset[Form]:
        return frozenset({Form.DIALOGUE})

    def separate_runs(self) -> list[dict[str, Any]]:
        found = self._files() if self.recorded else []
        runs = [path for path in found if is_result_file(path)] if len(found) > 1 else []
        return [{"results": path.name} for path in runs]

    def load(self) -> Dataset:
        found = self._files()
        dataset = Dataset(items=[], description="", files={path.name: file_sha256(path) for path in found})
        located, language = files.read(found, self.language, self.slot, dataset.notes)
        self._check(located, language)
        quests = self._in_split([quest for _, quest in located], dataset)
        dataset.items = subset(self._items(quests, dataset), self.limit, self.seed)
        source = {None: "ClarQ-LLM", "sample": "the bundled sample (model-written)"}.get(self.data, self.data)
        dataset.description = f"{self.results or source}, {files.FOLDERS[language]}"
        dataset.axes = {"data": self.data or "published", "language": language}
        if self.data is None or self.split:
            dataset.axes["split"] = self.split or "test"
        if self.recorded:
            dataset.axes |= files.recorded_axes(found[0])
        else:
            self._provider_model()
            dataset.axes["provider_kind"] = "multi-info" if self.multi_info else "general"
            dataset.axes |= {"prompt": "CHAT"} if self.person else {}
        return dataset

    async def play(self, item: Item, prompt: Prompt, model: Model) -> Episode:
        quest = item.fields["quest"]
        if item.recorded is not None:
            return Episode(messages=(), reply=item.recorded, details=transcript_details(quest, quest.transcripts[0]))
        if not isinstance(prompt, Seeker):
            raise UserError(
                "For task=clarq, prompt._target_ must name a subclass of harness.tasks.clarq.seeker.Seeker."
            )
        provider, likelihood = self._provider_model()
        wording = Wording(self.wording, quest.briefing.language)
        reader = DecisionReader(
            model=provider,
            wording=wording,
            likelihood=likelihood,
            attempts=self.attempts,
            item_id=item.id,
            guarded=likelihood and self.provider_mode == "auto",
        )
        return await Dialogue(
            id=item.id,
            quest=quest,
            seeker=prompt,
            model=model,
            provider=(MultiInfoProvider if self.multi_info else GeneralProvider)(quest, reader),
            reader=reader,
            max_turns=self.max_turns or (PERSON_TURNS if self.person else MODEL_TURNS),
            farewell=self.farewell,
            keep_cut_turns=self.keep_cut_turns,
        ).play()

    def conduct(self, items: Sequence[Item], play: Play) -> AsyncGenerator[Row, None]:
        return play(items, 1 if self.person else self.at_once)

    def values(self, item: Item, episode: Episode, verdict: Verdict) -> dict[str, float]:
        if verdict.correct is None:
            return {}
        tally = Tally.of(item, episode)
        values = {
            "success_rate": verdict.correct,
            "facts_obtained": len({**episode.details, **verdict.details}[OBTAINED]) / len(item.gold),
            "query_discrepancy": tally.discrepancy(),
            "success_discrepancy": tally.discrepancy() if verdict.correct else None,
            "query_length": tally.query_length(),
        }
        return {name: float(value) for name, value in values.items() if value is not None}

    @staticmethod
    def comparison_tables(entries: Sequence[Entry]) -> list[TaskTable]:
        columns = ("prompt", "language", "task.language", "task.results", "data")
        formats = {"success_rate": ".3f", "query_discrepancy": "z.3f", "query_length": ".1f"}
        rows = [
            [
                entry.model_name(columns) + entry.mark,
                *(entry.run.axes.get(axis, "").lower() for axis in ("prompt", "language")),
                *(format(metrics[name], spec) if name in metrics else "" for name, spec in formats.items()),
            ]
            for entry in entries
            if "success_rate" in (metrics := entry.run.metrics)
        ]
        header = ["seeker", "mode", "language", "success", "query discrepancy", "query length"]
        title = "ClarQ-LLM: dialogues by seeker, mode and language"
        note = "Scores compare only under the same provider."
        return [TaskTable("clarq", Table(title, header, sorted(rows), note, text_columns=3))]

    def conclude(self, run: Run) -> None:
        sizes = run.breakdowns.get(BY_SIZE, {})
        run.breakdowns[BY_SIZE] = {name: sizes[name] for name in sorted(sizes, key=lambda name: (len(name), name))}
        run.notes += [note.format(run.metrics[flag]) for flag, note in FLAG_NOTES.items() if flag in run.metrics]
        if run.metrics.get("facts_obtained") == 0 and not self.recorded:
            run.notes.append("No fact was given in any dialogue. A weak provider causes this too: read a few of them.")

    def _provider_model(self) -> tuple[Model, bool]:
        if self.provider is None:
            raise UserError(
                "task=clarq needs a second model to play the provider, as in model@provider=smollm or "
                "model@provider=openai provider.name=NAME. Scores compare only under the same provider."
            )
        return self.provider, uses_likelihood(self.provider, self.provider_mode, "task.provider_mode")

    def _files(self) -> list[Path]:
        if self.data is None:
            return files.published_files(self.language or "en", self.split or "test")
        if self.data == "sample":
            return [files.SAMPLE / f"{self.language or 'en'}.jsonl"]
        return files.files_at(paths.user_path(self.data) / (self.results or ""), self.language)

    def _check(self, located: Sequence[Located], language: Language) -> None:
        fixed_lines = [Wording(self.wording, language).say(name) for name in FIXED_LINES]
        for where, quest in located:
            problem = files.problem_with(quest)
            if not self.recorded:
                problem = problem or files.problem_in_play(quest, fixed_lines)
            require(not problem, f"{where}: {problem}.")

    def _in_split(self, quests: list[Quest], dataset: Dataset) -> list[Quest]:
        usable = [quest for quest in quests if quest.transcripts or not self.recorded]
        require(usable, f"{self.data} holds no dialogue to score, under `transcript` or `{self.slot}` (task.slot).")
        split = self.split or min({quest.split for quest in usable}, key=("test", "dev").index)
        chosen = [quest for quest in usable if split in ("all", quest.split)]
        require(chosen, f"{self.data} holds nothing of the {split} split. Leave out task.split.")
        if len(chosen) < len(usable):
            dataset.notes.append(f"{len(usable) - len(chosen)} tasks outside the {split} split are left out.")
        if unplayed := sum(split in ("all", quest.split) for quest in quests) - len(chosen):
            dataset.notes.append(f"{unplayed} tasks have no recorded dialogue, and are left out of every mean.")
        return chosen

    def _items(self, quests: Sequence[Quest], dataset: Dataset) -> list[Item]:
        if self.recorded:
            quests = [replace(quest, transcripts=(turns,)) for quest in quests for turns in quest.transcripts]
        topics = {quest.topic for quest in quests}
        items, repeats = numbered_repeats(
            Item(
                id=quest.id,
                form=Form.DIALOGUE,
                kind="dialogue",
                question=quest.briefing.goal,
                gold=[fact.text for fact in quest.facts],
                fields={"quest": quest},
                cluster=quest.topic if len(topics) > 1 else "",
                groups={BY_SIZE: f"{len(quest.facts)} facts"},
                recorded=Reply(text=quest.transcripts[0][1::2][-1]) if self.recorded else None,
            )
            for quest in quests
        )
        if repeats:
            dataset.notes.append(f"{repeats} dialogues repeat an earlier one's task id. Each is scored.")
        return items
