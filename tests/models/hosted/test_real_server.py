"""Against `transformers serve`, a server that we did not write."""

import socket
import sys
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

from tests.loopback import questions
from tests.processes import serving

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def url(monkeypatch):
    try:
        snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    except OSError:
        pytest.skip(f"{MODEL} is not on this machine, and there is no network to download it")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_UPDATE_CHECK", "1")
    program = Path(sys.executable).with_name("transformers")
    with serving([program, "serve", MODEL, "--device", "cpu", "--dtype", "float32"], _listening) as address:
        yield f"{address}/v1"


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_served_model_says_what_it_says_when_loaded_here(cli, url):
    shared = [*questions(2), "model.max_tokens=4"]
    served = [*shared, "model=openai", f"model.name={MODEL}", f"model.base_url={url}", "model.concurrency=1"]
    rows = [
        [(row["reply"].strip(), row["status"], row["input_tokens"]) for row in run.rows]
        for run in (cli(*served), cli(*shared, "model=smollm", "model.device=cpu"))
    ]
    assert rows[0] == rows[1]
    assert "letter" in cli(*served, "prompt.answer=letter", "model.logprobs=true", status=1).stderr
