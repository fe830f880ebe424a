"""Finding the files of a run, settling their language, and checking that each quest can be won."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path

from harness import paths
from harness.data import published
from harness.errors import require
from harness.tasks.clarq import text
from harness.tasks.clarq.formats import DEV_FILES, Located, file_number, read_quests
from harness.tasks.clarq.quest import Language, Quest

SAMPLE = paths.DATA / "samples" / "clarq"
FOLDERS: dict[Language, str] = {"en": "English", "zh": "Chinese"}
SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".parquet")
MAX_FACTS = 100
# A file with less than this share of a language's script is not in that language, whatever the config says.
LEAST_SHARE = 0.2
_RESULT_NAME = re.compile(r"l2l_(?P<model>.+)_seeker_vs_(?P<provider>.+)_provider\.(?P<mode>Comp|Chat)\.")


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
    """Without a configured language, the first file as a whole decides it."""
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
