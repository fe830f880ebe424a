"""Runs a release's commands again in the unpacked fixture, with no server and no budget for a call."""

import gc
import io
import json
import os
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

from harness import api
from tests.releases.interface import interface
from tests.releases.pin import INTERFACE, MANIFEST, write_listing


def run(arguments, out):
    """Returns what the command printed."""
    command = api.sweep if "-m" in arguments else api.run
    with redirect_stdout(io.StringIO()) as printed, suppress(api.Incomplete, api.GateFailed):
        command(*(word for word in arguments if word != "-m"), "tracking=false", f"out={out}")
    return printed.getvalue()


def with_defaults_of(release, name, arguments):
    """A changed default may ask new prompts. The release's own settings must still find its replies."""
    if release == "3c400d2":
        arguments = [*arguments, "held_back=0", *["recipe.remedies=[lora,rome,memit,rag]"] * (name == "remedies")]
    if release in ("3c400d2", "b540c9f") and name in ("remedies", "glossary"):
        arguments = ["rag.top=5", "rag.layout=list", *arguments]
    if release in ("3c400d2", "b540c9f") and name == "glossary":
        arguments = [*arguments, "controls=[PLACEBO]"]
    if release == "b540c9f" and name in ("lookup", "remedies", "glossary"):
        arguments = [*arguments, "lookup.unsure_wording=null", "lookup.max_tokens=null"]
    if release in ("3c400d2", "b540c9f") and name == "remedies":
        arguments = [*arguments, "lora.anchor_share=0"]
    if release == "b540c9f" and name == "remedies":
        earlier = ["rows={definition:4,fit:4,cause:0,effect:0,keywords:0}", "per_sense=6", "modules=all-linear"]
        earlier += ["anchor_share=0", "unrelated_share=0.1", "learning_rate=5e-4"]
        arguments = [*(f"distill.{setting}" for setting in earlier), *arguments]
    if "build=hosted" in arguments and "build.joined=true" not in arguments:
        arguments = [*arguments, "wording@build.prompts=build"]
    elif "build.joined=true" in arguments:
        arguments = [*arguments, "wording@build.prompts=build_joined"]
    return arguments


def write_interface(**more):
    write_listing(Path(INTERFACE), interface(Path(os.environ["HF_HUB_CACHE"])) | more)


def adapted_paths():
    files = (path for path in Path("home/adapted").rglob("*") if path.is_file() and path.name != ".lock")
    return sorted(path.relative_to("home").as_posix() for path in files)


if __name__ == "__main__":
    gc.set_threshold(50_000)
    manifest = json.loads(Path(MANIFEST).read_bytes())
    os.environ |= manifest["environment"]
    for name, arguments in manifest["commands"].items():
        arguments = with_defaults_of(sys.argv[1], name, arguments)
        try:
            run([*arguments, "budget.tokens=0"], f"replayed/{name}")
        except api.UserError as error:
            Path(f"{name}.failed").write_text(str(error), encoding="utf-8")
    del os.environ["OPENAI_BASE_URL"]
    write_interface(adapted=adapted_paths())
