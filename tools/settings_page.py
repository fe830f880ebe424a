"""Writes docs/settings.md from the YAML files and their comments: python -m tools.settings_page"""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[1]
CONF, PAGE = ROOT / "conf", ROOT / "docs" / "settings.md"
OPENING = """\
# Settings

This page is generated from the YAML files and their comments. Type a setting as it stands here, with a value of your
own. `null` means that it is not set, and `???` that you must set it. A choice that *builds on* another has all the
settings of that one, and its link leads to the values that it changes. Add `--cfg job` to a command to see all of its
settings, with the text of its prompts."""
_FIRST_GROUPS = ("task", "prompt", "model", "judge", "penalty", "recipe")
_PLUMBING = re.compile(r"(.*\.)?(_target_|defaults|hydra)|.+\.(wording|prompts?)|recipe\.(name|axes|dry_run|typed)")
_PREFIXES = {"editing": "rome", "model/hosted": "model", "hydra/launcher": "hydra.launcher"}  # where not the group's
_COMMAND = re.compile(r"(?:pip install|vllm serve) .*|(?<![`\w.@])(?:[\w.@]+=\S*[^\s.,;] ?)+")


def settings_in(node: yaml.Node, lines: list[str], prefix: str) -> Iterator[tuple[str, str]]:
    """Each key with its line for the page."""
    for key, value in node.value:
        if _PLUMBING.fullmatch(name := prefix + key.value):
            continue
        is_section = isinstance(value, yaml.MappingNode) and value.value
        line, end = lines[key.start_mark.line], (key if is_section else value).end_mark.column
        comment = line[end:].partition("# ")[2]
        if is_section:
            yield from [(name, f"# {name}: {comment}")] if comment else []
            yield from settings_in(value, lines, f"{name}.")
        else:
            written = line[value.start_mark.column : end]
            typed = written.replace(", ", ",") if written.startswith("[") else written
            yield name, f"{name}={typed}" + f"  # {comment}" * bool(comment)


def bases_of(path: Path) -> list[Path]:
    """The files of its own group that it builds on."""
    listed = yaml.safe_load(path.read_text(encoding="utf-8")).get("defaults", ())
    names = [own.removesuffix("@_here_") for own in listed if isinstance(own, str)]
    files = [CONF / f"{name[1:]}.yaml" if name.startswith("/") else path.parent / f"{name}.yaml" for name in names]
    files += [CONF / "remedy" / f"{path.parent.name}.yaml"] * ("default" in names)
    return [file for file in files if file.is_file()]


def settings_of(path: Path, prefix: str) -> dict[str, str]:
    text = path.read_text(encoding="utf-8")
    return dict(settings_in(yaml.compose(text), text.splitlines(), "" if "@package _global_" in text else prefix))


def inherited(path: Path, prefix: str) -> set[str]:
    return {key for base in bases_of(path) for key in (*settings_of(base, prefix), *inherited(base, prefix))}


def _as_prose(comment: str) -> str:
    text = _COMMAND.sub(lambda found: f"`{found[0].strip()}`" + " " * found[0].endswith(" "), comment)
    return text + "." * text.endswith("`")


def entry(path: Path, title: str, prefix: str, with_settings: bool = True) -> str:
    opening = re.match(r"(?:#.*\n)*", path.read_text(encoding="utf-8"))[0].splitlines()
    said = [_as_prose(line[1:].strip()) for line in opening if not re.search("@package|python -m harness", line)]
    known, settings = inherited(path, prefix), settings_of(path, prefix)
    named = [f"Runs `{line.partition('=')[2]}`." for line in settings.values() if re.match(r"model\.name=\w\S+$", line)]
    bases = [f"Builds on `{'recipe=' * (base.parent.name == 'remedy')}{base.stem}`." for base in bases_of(path)[:1]]
    head = " ".join([f"[`{title}`](../{path.relative_to(ROOT).as_posix()}):", *named, *said, *bases])
    own = [line for key, line in settings.items() if key not in known and with_settings]
    return "\n".join([head, "", "```sh", *own, "```"]) if own else head


def page() -> str:
    folders = {path.parent for path in CONF.glob("*/**/*.yaml")} - {CONF / "wording"}
    groups = {folder.relative_to(CONF).as_posix(): folder for folder in folders} | {"recipe": ROOT / "recipes"}
    parts = [OPENING, "## Every command", entry(CONF / "config.yaml", "config.yaml", "")]
    for group in sorted(groups, key=lambda own: ((*_FIRST_GROUPS, top := own.split("/")[0]).index(top), own)):
        parts.append(f"## {group}")
        for path in sorted(groups[group].glob("*.yaml")):
            sign = "/" if group in ("editing", "model/hosted") else "="  # these are only built on, and never chosen
            title = f"recipe={path.stem}" if group == "remedy" else f"{group}{sign}{path.stem}"
            prefix = path.stem if group == "remedy" else _PREFIXES.get(group, group)
            parts.append(entry(path, title, f"{prefix}.", with_settings=group != "experiment"))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
