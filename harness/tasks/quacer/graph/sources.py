"""Telling which of the three formats a folder holds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tqdm import tqdm

from harness import paths
from harness.errors import UserError, require
from harness.serial import digest, file_sha256
from harness.tasks.quacer.graph import processed, raw, tables
from harness.tasks.quacer.graph.contents import Contents

_THINNED = (
    "Processed files keep one relation for each pair of entities, and only edges with evidence, so a second answer "
    f"can go unseen. Put {raw.NAMES['triples']} beside them to test uniqueness on all triples."
)


@dataclass(frozen=True)
class Source:
    folder: Path
    format: str
    files: Mapping[str, Path]  # by what each holds
    read: Callable[[Mapping[str, Path], "tqdm[Any]"], Contents]
    caveats: tuple[str, ...] = ()

    @cached_property
    def hashes(self) -> dict[str, str]:
        return {path.name: file_sha256(path) for path in sorted(set(self.files.values()))}

    @cached_property
    def sha256(self) -> str:
        return digest(self.format, {role: self.hashes[path.name] for role, path in self.files.items()}, length=64)


def source_in(folder: Path) -> Source:
    name = paths.shown(folder)
    require(folder.exists(), f"data={name}: there is no such folder. Try data=sample.")
    require(folder.is_dir(), f"data={name} is a file. A graph is several files: name their folder.")
    raw_files, json_files, own = raw.find(folder), processed.find(folder), tables.find(folder)
    if len(raw_files) == len(raw.NAMES):
        return Source(folder, "raw", raw_files, raw.read)
    if "edges" in json_files:
        require("names" in json_files, f"{name} lacks the name map, wikidata_name_id.json.")
        require(
            len(json_files) > 2,
            f"{name} has no texts. Add wikidata_sentencized.json or wikidata_text_edge.json.",
        )
        beside = {role: path for role, path in raw_files.items() if role != "texts"}
        return Source(
            folder, "processed", json_files | beside, processed.read, () if "triples" in beside else (_THINNED,)
        )
    if "triples" in own:
        return Source(folder, "tables", own, tables.read)
    if raw_files:
        missing = ", ".join(file for role, file in raw.NAMES.items() if role not in raw_files)
        raise UserError(f"{name} holds only a part of Wikidata5m. It lacks {missing} (plain or .gz).")
    raise UserError(
        f"{name} holds no graph. It needs one of:\n"
        "  your own tables, such as triples.csv (head, relation, tail) and texts.csv (entity, text)\n"
        f"  Wikidata5m's {', '.join(raw.NAMES.values())}\n"
        "  QuaCer-C's wikidata_util.json, wikidata_name_id.json and wikidata_sentencized.json"
    )
