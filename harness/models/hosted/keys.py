"""Reading API keys, and keeping them out of everything that is shown or saved."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import yaml

from harness import paths
from harness.data.tables import read_text
from harness.errors import UserError, require
from harness.redaction import HIDDEN, remember

MAX_FILE_BYTES = 64 * 2**10
_KEY = re.compile(r"[\w.~+/:@$%!*|-]+=*", re.ASCII)
_FORMS = 'Write one key a line, or a list such as ["k1", ["k2", "k3"]].'
_PIECE = 8  # a word that shares so many characters with a key gives part of it away


def read_chains(variable: str | None, key_file: str | None) -> list[list[str]]:
    """The chains work side by side. Within a chain, a key is used once those before it are retired."""
    if key_file:
        chains = _from_file(paths.user_path(key_file))
    else:
        names = (f"{variable}S", variable) if variable else ()
        name = next((name for name in names if os.environ.get(name, "").strip()), "")
        chains = [[key] for key in _listed(os.environ.get(name, ""), name)]
    home = {key: number for number, chain in reversed(list(enumerate(chains))) for key in chain}
    distinct = ([key for key in dict.fromkeys(chain) if home[key] == number] for number, chain in enumerate(chains))
    return [chain for chain in distinct if chain]


def _from_file(path: Path) -> list[list[str]]:
    # Not named: it may be a key, given by mistake in place of a path.
    require(path.is_file(), "The key_file setting names no file. It takes the path of a file that holds keys.")
    require(path.stat().st_size <= MAX_FILE_BYTES, f"{path} is above the {MAX_FILE_BYTES // 2**10} KiB of a key file.")
    lines = [re.sub(r"(^|\s)#.*", "", line) for line in read_text(path).expandtabs().splitlines()]
    if (text := "\n".join(lines)).lstrip().startswith("["):
        chains = _nested(text, path)
    else:
        chains = [[key] for number, line in enumerate(lines, 1) for key in _listed(line, f"{path}, line {number}")]
    require(any(chains), f"{path} holds no key. {_FORMS}")
    return chains


def _nested(text: str, path: Path) -> list[list[str]]:
    try:
        elements = yaml.load(text, yaml.BaseLoader)  # reads JSON and Python's lists alike, all values as text
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        raise UserError(f"{path}{line}: not a valid list. {_FORMS}") from None  # the parser would quote the keys
    require(isinstance(elements, list), f"{path}: not a valid list. {_FORMS}")
    return [
        [_checked(key, f"{path}, element {number}") for key in (element if isinstance(element, list) else [element])]
        for number, element in enumerate(elements, 1)
    ]


def _listed(text: str, where: str) -> list[str]:
    return [_checked(key, where) for part in re.split(r"[,;\n]", text) if (key := part.strip().strip("\"'"))]


def _checked(key: object, where: str) -> str:
    if not isinstance(key, str) or not _KEY.fullmatch(key.strip()):
        raise UserError(f"{where}: not a key. A key is one ASCII word, with no NAME= before it. {_FORMS}")
    return key.strip()


def read_headers(variables: Mapping[str, object]) -> dict[str, str]:
    """Each header's value, from the variable that is named for it."""
    headers = {}
    for header, variable in variables.items():
        require(
            re.fullmatch(r"[\w-]+", header, re.ASCII), "headers_env: a header's name has letters, digits and hyphens."
        )
        headers[header] = os.environ.get(str(variable), "").strip()
        sound = headers[header] and headers[header].isascii() and headers[header].isprintable()
        require(sound, f"headers_env.{header}: set the variable {variable} to one line of ASCII text.")
    return headers


class Redactor:
    def __init__(self, keys: Iterable[str]) -> None:
        self._keys = sorted(filter(None, keys), key=len, reverse=True)
        self._pieces = {piece for key in self._keys for piece in _pieces(key)}
        remember(self._keys)

    def error(self, text: str) -> str:
        """Also hides the cut and starred forms in which providers quote a key."""
        for key in self._keys:
            text = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", HIDDEN, text)
        return re.sub(r"[^\s\"'<>,]+", lambda word: HIDDEN if self._gives_away(word[0]) else word[0], text)

    def _gives_away(self, word: str) -> bool:
        return "***" in word or not self._pieces.isdisjoint(_pieces(word))


def _pieces(text: str) -> Iterable[str]:
    return (text[start : start + _PIECE] for start in range(len(text) - _PIECE + 1))
