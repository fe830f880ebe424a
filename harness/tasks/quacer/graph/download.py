"""The published Wikidata5m, which is large and so is fetched only on request."""

import http.client
import os
import shutil
import urllib.request
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from harness import paths
from harness.data.published import TIMEOUT_SECONDS, Unreachable
from harness.errors import UserError
from harness.tasks.quacer.graph import raw
from harness.tasks.quacer.graph.streams import GZIP_MAGIC

FOLDER = "wikidata5m"
_CHOICES = """\
task=quacer needs a graph. The published one, Wikidata5m, is a 1.3 GB download and is fetched only on request.
  data=sample     a small invented world, bundled
  data=FOLDER     Wikidata5m's raw files, QuaCer-C's processed JSON files, or your own triples and texts
  data=download   fetch Wikidata5m once, and keep it in {kept}"""


def published_folder(addresses: Mapping[str, str], may_download: bool) -> Path:
    kept = paths.home() / "data" / FOLDER
    mirror = os.environ.get("HARNESS_DATA")
    for folder in [paths.user_path(mirror) / FOLDER, kept] if mirror else [kept]:
        if len(raw.find(folder)) == len(raw.NAMES):
            return folder
    if not may_download:
        raise UserError(_CHOICES.format(kept=paths.shown(kept)))
    kept.mkdir(parents=True, exist_ok=True)
    with FileLock(kept / ".lock"):
        for role, name in (
            ("triples", f"{raw.NAMES['triples']}.gz"),
            ("texts", f"{raw.NAMES['texts']}.gz"),
            ("aliases", raw.ALIAS_ARCHIVE),
        ):
            if not (kept / name).is_file():
                _download(addresses[role], kept / name)
    return kept


def _download(url: str, path: Path) -> None:
    partial = path.with_name(f"{path.name}.partial")
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, partial.open("wb") as file:
            size = response.length
            if response.read(len(GZIP_MAGIC)) != GZIP_MAGIC:
                raise ValueError("what it sent is not a gzip file")
            file.write(GZIP_MAGIC)
            with tqdm.wrapattr(response, "read", total=size, initial=file.tell(), desc=path.name) as counted:
                shutil.copyfileobj(counted, file, 2**20)
            if size not in (None, file.tell()):
                raise ValueError(f"it ended after {file.tell():,} of {size:,} bytes")
        partial.replace(path)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Unreachable(
            f"Could not download {url} ({error}).\nTry again: finished files are kept. Or put Wikidata5m's files "
            f"in {FOLDER}/ under the folder named by HARNESS_DATA, or use the bundled data=sample."
        ) from error
    finally:
        partial.unlink(missing_ok=True)
