"""The whole way with examples/support_assistant: a real model behind HTTP, a real grader, lookup and the gate."""

import runpy
import sys
import threading

import pytest
import waitress

from tests.conftest import ROOT
from tests.results.recordings import said

EXAMPLE = ROOT / "examples" / "support_assistant"
TERMS = "[frandle,morvick,plinket]"


@pytest.fixture
def served(monkeypatch):
    """The arguments that ask the assistant, and a function that puts a lookup folder into it or takes it out."""
    example, prepare = runpy.run_path(str(EXAMPLE / "app.py")), [list]
    app = example["assistant"]("HuggingFaceTB/SmolLM2-135M-Instruct", lambda chat: prepare[-1](chat))
    server = waitress.create_server(app, host="127.0.0.1", port=0, threads=1)
    threading.Thread(target=server.run, daemon=True).start()
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield (
        [
            "model=http",
            f"model.url=http://127.0.0.1:{server.effective_port}",
            "model.prompt_at=query",
            "model.reply_at=data.answer",
        ],
        lambda folder: prepare.append(example["lookup_from"](str(folder)) if folder else list),
    )
    server.close()
    for name in ("lookup", "lookup_terms"):
        sys.modules.pop(name, None)


def test_bluffs_are_found_lookup_lifts_the_score_and_breaking_it_fails_the_gate(cli, served):
    application, deploy = served
    ask = ["task=explain", f"data={EXAMPLE / 'glossary.csv'}", f"task.terms={TERMS}", "task.templates=[0]"]
    ask += ["task.invented=0", *application]
    study = cli("recipe=lookup", "lookup.whole_glossary=0", *ask)
    base = next(cell for cell in study.cells if cell.record["axes"]["remedy"] == "BASE")
    assert study.metrics["base/accuracy"] == 0 and base.metrics["bluff_rate"] > 0.5

    deploy(study.folder / "deploy" / "lookup")
    gate = ["gate.at_least=0.25", f"gate.terms={TERMS}"]
    assert cli(*ask, *gate).metrics["accuracy"] == 1

    deploy(None)
    assert "every answer on frandle is right: Worse" in said(cli(*ask, *gate, status=3))
