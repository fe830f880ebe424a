"""Reading quests, in the plain format or a published one, and checking that each can be won."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import permutations
from pathlib import Path
from typing import Any

from harness import paths
from harness.data import published
from harness.data.schemas import schema_problem
from harness.data.tables import column_key, read_table, read_text
from harness.errors import UserError, require
from harness.serial import digest
from harness.tasks.clarq import text
from harness.tasks.clarq.quest import Briefing, Fact, Language, Quest
from harness.tasks.clarq.text import bare

DEV_FILES = range(27, 32)
PLAIN_FIELDS = ("id", "topic", "role", "goal", "items", "skills", "scenes", "opening", "facts", "transcript")
_LABEL = re.compile(r"[0-9]{1,4}(\.[0-9]{1,4})*")
_CHOICE_EN, _CHOICE_ZH = " that there are multiple ", "存在多个"

Fields = dict[str, Any]
Located = tuple[str, Quest]  # where in which file, and the quest

SAMPLE = paths.DATA / "samples" / "clarq"
FOLDERS: dict[Language, str] = {"en": "English", "zh": "Chinese"}
SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".parquet")
MAX_FACTS = 100
# A file with less than this share of a language's script is not in that language, whatever the config says.
LEAST_SHARE = 0.2
_RESULT_NAME = re.compile(r"l2l_(?P<model>.+)_seeker_vs_(?P<provider>.+)_provider\.(?P<mode>Comp|Chat)\.")


def file_number(name: str) -> int | None:
    number = re.match(r"[0-9]+(?=\._)", name)
    return int(number[0]) if number else None


def is_result_file(path: Path) -> bool:
    return path.suffix.lower() == ".json" and bool(re.match(r"\s*\[\s*\[", read_text(path)))


def read_quests(path: Path, slot: str, notes: list[str]) -> list[Located]:
    """Reads one file's quests. In a published file, `slot` names the field that holds the dialogues."""
    if is_result_file(path):
        return _result_file(path, slot)
    table = read_table(path, PLAIN_FIELDS)
    notes += table.notes
    records = [(table.where(record), record.fields) for record in table.records]
    if any("all_response" in fields for _, fields in records):
        return _task_file(path, records, slot)
    return [(where, _plain(fields, where)) for where, fields in records]


def _checked(fields: Any, schema: str, where: str) -> Fields:
    # An empty cell or a null is a field left out.
    given = {k: v for k, v in fields.items() if v not in (None, "")} if isinstance(fields, dict) else fields
    problem = schema_problem(given, f"clarq#{schema}")
    require(not problem, f"{where}: {problem}. The formats are described in docs/clarq.md.")
    return given


def _lines(value: str | Sequence[Any]) -> tuple[Any, ...]:
    entries = value.split("\n") if isinstance(value, str) else value
    return tuple(filter(None, (entry.strip() if isinstance(entry, str) else entry for entry in entries)))


def _plain(fields: Fields, where: str) -> Quest:
    fields = {column_key(name): value for name, value in fields.items()}
    absent = [name for name in PLAIN_FIELDS if name not in fields]
    for name in fields.keys() - PLAIN_FIELDS:  # other fields are ignored, which would hide a slip
        if meant := get_close_matches(name, absent, n=1, cutoff=0.8):
            raise UserError(f"{where}: there is no field '{name}'. Rename it, to '{meant[0]}' if that is meant.")
    fields = _checked(fields, "plain", where)
    lists = {name: _lines(fields.get(name, ())) for name in ("items", "skills", "scenes")}
    facts: list[Fact] = []
    children: Counter[tuple[int, ...]] = Counter()
    for entry in _lines(fields["facts"]):
        entry = {"text": entry} if isinstance(entry, str) else entry
        after = int(entry.get("after") or 0)
        require(after <= len(facts), f"{where}: fact {len(facts) + 1} has after={after}. Name an earlier fact, from 1.")
        parent = facts[after - 1].label if after else ()
        children[parent] += 1
        label = (*parent, children[parent])
        facts.append(_fact(label, entry["text"], entry.get("explanation") or "", entry.get("choice_of") or ""))
    briefing = Briefing(role=fields["role"].strip(), goal=fields["goal"].strip(), **lists)  # type: ignore[arg-type]
    opening = bare(fields["opening"].strip())
    return Quest(
        id=str(fields.get("id", "")).strip() or digest(briefing.goal, opening, [f.text for f in facts], length=12),
        briefing=briefing,
        opening=opening,
        facts=tuple(facts),
        topic=str(fields.get("topic", "")).strip(),
        transcripts=(tuple(fields["transcript"]),) if fields.get("transcript") else (),
    )


def _fact(label: tuple[int, ...], line: str, explanation: str, choice_of: str = "") -> Fact:
    if not choice_of and explanation.count(_CHOICE_EN) == 1:
        named, ended, _ = explanation.partition(_CHOICE_EN)[2].partition(" and")
        choice_of = named.strip() if ended and len(named.split()) <= 3 else ""
    choice = bool(choice_of) or _CHOICE_EN in explanation or _CHOICE_ZH in explanation
    return Fact(label=label, text=bare(line.strip()), explanation=explanation, choice=choice, choice_of=choice_of)


def _task_file(path: Path, records: Sequence[tuple[str, Fields]], slot: str) -> list[Located]:
    """Reads a published task file. Each blank record after the tasks holds a further dialogue for one of them."""
    count = sum(bool(fields.get("all_response")) for _, fields in records)
    located = []
    for index, (where, fields) in enumerate(records[:count]):
        lenders = [other for _, other in records[index::count]]
        folded = fields | {slot: [lender.get(slot) or [] for lender in lenders]}
        located.append((where, _published(folded, file_number(path.name) or path.stem, index, slot, where)))
    return located


def _result_file(path: Path, slot: str) -> list[Located]:
    try:
        files = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{paths.shown(path)} is not valid JSON ({error}).") from error
    located = []
    for number, tasks in enumerate(files, 1):
        require(isinstance(tasks, list), f"{paths.shown(path)}: entry {number} must be a list of tasks.")
        for index, fields in enumerate(tasks):
            where = f"{paths.shown(path)}, task {number}.{index}"
            located.append((where, _published(fields, number, index, slot, where)))
    return located


def _published(fields: Any, file: int | str, index: int, slot: str, where: str) -> Quest:
    fields = _checked(fields, "published", where)
    dialogues = _checked({"dialogues": fields.get(slot)}, "slot", f"{where}, {slot}").get("dialogues", ())
    lines = _lines(fields["all_response"])
    if "gold_structure" in fields:
        labels = [label.strip() for label in fields["gold_structure"]]
    else:
        lines, labels = lines[: len(lines) // 2], list(lines[len(lines) // 2 :])
    labels = labels[1:] if labels[:1] == ["0"] else labels  # a played task has lost the root's label
    require(
        0 < len(labels) == len(lines) - 1 and all(map(_LABEL.fullmatch, labels)),
        f"{where}: field 'all_response' needs an opening and facts, one a line, and a label such as 1.2 for each.",
    )
    explanations = fields.get("all_response_exaplain") or [""] * len(labels)
    require(
        len(explanations) == len(labels),
        f"{where}: field 'all_response_exaplain' has {len(explanations)} entries for {len(labels)} facts.",
    )
    role, goal, items, skills, scenes = fields["background_splitted"]
    return Quest(
        id=f"{file}.{index}",
        briefing=Briefing(role=role, goal=goal, items=_lines(items), skills=_lines(skills), scenes=_lines(scenes)),
        opening=bare(lines[0]),
        facts=tuple(
            _fact(tuple(map(int, label.split("."))), line, explanation)
            for label, line, explanation in zip(labels, lines[1:], explanations, strict=True)
        ),
        topic=f"file {file}",
        split="dev" if file in DEV_FILES else "test",
        transcripts=tuple(tuple(dialogue) for dialogue in dialogues if dialogue),
    )


def published_files(language: Language, split: str) -> list[Path]:
    folder = f"clarq/data/{FOLDERS[language]}/"
    names = _in_order([Path(name) for name in published.sources() if name.startswith(folder)])
    wanted = (name for name in names if split in ("all", "dev" if file_number(name.name) in DEV_FILES else "test"))
    return [published.fetch(name.as_posix()) for name in wanted]


def files_at(path: Path, language: Language | None) -> list[Path]:
    require(path.exists(), f"data={paths.shown(path)}: there is no such file or folder. Try data=sample.")
    if not path.is_dir():
        return [path]
    if (path / FOLDERS[language or "en"]).is_dir():
        path /= FOLDERS[language or "en"]
    found = [file for file in path.glob("[!.~]*") if file.suffix.lower() in SUFFIXES]
    require(found, f"{paths.shown(path)} holds no file of tasks ({', '.join(SUFFIXES)}).")
    return _in_order(found)


def read(
    files: Sequence[Path], language: Language | None, slot: str, notes: list[str]
) -> tuple[list[Located], Language]:
    """Reads the files' quests and their language, which the first file decides unless it is configured."""
    located: list[Located] = []
    for path in files:
        found = read_quests(path, slot, notes)
        require(found, f"{paths.shown(path)} holds no tasks.")
        share = text.chinese_share("".join(q.opening + "".join(f.text for f in q.facts) for _, q in found))
        language = language or ("zh" if share >= 0.5 else "en")
        require(
            (share if language == "zh" else 1 - share) >= LEAST_SHARE,
            f"{paths.shown(path)} is not in {FOLDERS[language]}, the language of this run. "
            "Change task.language, and keep each language's files apart.",
        )
        located += [(where, replace(q, briefing=replace(q.briefing, language=language))) for where, q in found]
    return located, language or "en"


def problem_with(quest: Quest) -> str | None:
    """What would make the quest's score meaningless, if anything."""
    if not 0 < len(quest.facts) <= MAX_FACTS:
        return f"a task needs 1 to {MAX_FACTS} facts, not {len(quest.facts)}"
    if not all(text.normalised(fact.text, quest.briefing.language).strip() for fact in quest.facts):
        return "a fact has no words"
    return None


def problem_in_play(quest: Quest, fixed_lines: Sequence[str]) -> str | None:
    """What would put a fact out of the seeker's reach, or hand it over unearned, if anything."""
    labels = {fact.label for fact in quest.facts}
    if len(labels) < len(quest.facts) or any(len(label) > 1 and label[:-1] not in labels for label in labels):
        return "each fact needs a label of its own, and a label such as 1.2 needs a fact 1"
    pairs = [(fact.text, line) for fact in quest.facts for line in (quest.opening, *fixed_lines)]
    for fact, line in (*pairs, *permutations((fact.text for fact in quest.facts), 2)):
        if text.states(line, fact, quest.briefing.language):
            return f"the fact {fact!r:.80} is part of {line!r:.80}, so it would be given unearned. Reword it"
    return None


def recorded_axes(path: Path) -> dict[str, str]:
    """What a result file's name says of the run."""
    if not (named := _RESULT_NAME.match(path.name)):
        return {"model": path.stem, "prompt": "recorded"}
    prompt = "CHAT" if named["mode"] == "Chat" else "COMPLETION"
    return {"model": named["model"], "provider": named["provider"], "prompt": prompt}


def _in_order(files: Sequence[Path]) -> list[Path]:
    return sorted(files, key=lambda path: (file_number(path.name) or 0, path.name))
