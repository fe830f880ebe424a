"""Finding a model or adapter and telling its version, without loading its weights."""

import os
from dataclasses import dataclass
from pathlib import Path

from harness import paths
from harness.errors import UserError
from harness.serial import digest, file_sha256

# Larger files are told apart by size and time, since hashing them would take as long as loading them.
HASHED_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Checkpoint:
    location: str  # a folder, or an id on the Hugging Face Hub
    commit: str | None
    version: str


def locate(name: str, revision: str | None, marker: str, setting: str) -> Checkpoint:
    """`marker` is a file that every such checkpoint has; `setting` is the key to name in a message."""
    folder = paths.user_path(name)
    if folder.is_dir():
        if not (folder / marker).is_file():
            raise UserError(f"{setting}={name}: that folder has no {marker}. Name the folder that holds it.")
        return Checkpoint(str(folder), None, _folder_version(folder))
    if name.startswith((".", "~", os.sep)) or name.count("/") > 1 or folder.exists():
        raise UserError(f"{setting}={name}: there is no such folder.")
    commit = _hub_commit(name, revision, marker, setting)
    return Checkpoint(name, commit, commit)


def _folder_version(folder: Path) -> str:
    files = []
    for path in sorted(folder.iterdir()):
        if path.is_file() and not path.name.startswith("."):
            stat = path.stat()
            small = stat.st_size <= HASHED_BYTES
            files.append((path.name, file_sha256(path) if small else (stat.st_size, stat.st_mtime_ns)))
    return digest(files)


def _hub_commit(name: str, revision: str | None, marker: str, setting: str) -> str:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        # The copy on disk comes first: it needs no network, and a run does not change under its user.
        path = try_to_load_from_cache(name, marker, revision=revision)
        if not isinstance(path, str):
            path = hf_hub_download(name, marker, revision=revision)
    except errors.GatedRepoError as error:
        raise UserError(
            f"{name} is gated. Accept its terms at https://huggingface.co/{name}, "
            "then set HF_TOKEN to a token of that account."
        ) from error
    except (OSError, ValueError, errors.HfHubHTTPError, errors.EntryNotFoundError) as error:
        raise UserError(
            f"{setting}={name} is not a folder here, and could not be fetched from the Hugging Face Hub "
            f"({type(error).__name__}).\nCheck the spelling, the revision and the network. "
            "A private or gated model needs HF_TOKEN; without a network, name a folder that holds the model."
        ) from error
    return Path(path).parent.name
