"""Where bundled files lie and where output goes."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

# A wheel carries conf/, recipes/, data/ and examples/ inside the package; a checkout has them beside it.
ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent
CONF = ROOT / "conf"
DATA = ROOT / "data"


def user_path(text: str | Path) -> Path:
    return Path(text).expanduser().absolute()


def home() -> Path:
    """The folder of runs, the reply store, downloads and the MLflow database."""
    return user_path(os.environ.get("HARNESS_HOME") or "outputs")


def shown(path: Path) -> str:
    """A path as short as it can be printed and still be opened from here."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
