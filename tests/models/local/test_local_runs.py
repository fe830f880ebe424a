"""Local models through the command line."""

import gc
import json
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import transformers

from harness.models.local import weights
from tests.tiny_models import REFUSES_SYSTEM, TEMPLATE, save_adapter, save_tiny_model

SMALL = ("data=sample", "task=cost", "limit=2")
FAMILIES = {
    "llama2": ("llama", TEMPLATE, "[system]"),
    "llama3": ("llama", TEMPLATE, "[system]"),
    "mistral": ("mistral", REFUSES_SYSTEM, "<s>[user]"),
    "vicuna": ("llama", None, " ASSISTANT:"),
    "falcon": ("falcon", None, "\n\nAssistant:"),
    "qwen": ("qwen3", TEMPLATE + "{{ '<think></think>' if enable_thinking is false }}", "<think></think>"),
    "flan-t5-base": ("t5", None, "Answer:"),
    "smollm-360m": ("llama", TEMPLATE, "[assistant]"),
    "hf": ("gpt2", None, "Answer:"),
}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return ("model=hf", f"model.name={save_tiny_model(tmp_path_factory.mktemp('tiny'))}", "model.max_tokens=4")


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_runs_on_its_architecture(cli, tmp_path, monkeypatch, family):
    from harness.models.local.engine import Engine

    architecture, template, expected = FAMILIES[family]
    folder = save_tiny_model(tmp_path / "model", architecture, template)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    sent, run = [], Engine.run

    def recording(self, jobs):
        replies = run(self, jobs)
        sent.extend(tokenizer.decode(job.prompt.ids) for job in replies)
        return replies

    monkeypatch.setattr(Engine, "run", recording)
    arguments = (f"model={family}", f"model.name={folder}", "model.max_tokens=3", "prompt=GOLD")
    modes = cli("-m", *SMALL, *arguments, "prompt.answer=generate,letter,likelihood").cells
    assert [cell.metrics["n"] for cell in modes] == [6, 6, 6]
    assert all(row["answer"] in "ABCD" for cell in modes[1:] for row in cell.rows)
    assert len(sent) == 18
    assert all(expected in text and "means:" in text for text in sent)


def test_the_quick_start_tells_a_coined_term_from_an_ordinary_word(cli):
    outcome = cli("experiment=demo", "task.terms=[dwimmel,thrask,mulvey,kitchen]")
    assert outcome.metrics["audit/passed"] and outcome.metrics["gold/gain_low"] > 0
    assert outcome.metrics["lookup/gain_low"] > 0 and "Warning" not in outcome.stdout
    assert (outcome.folder / "terms.csv").read_text(encoding="utf-8").splitlines()[-1].startswith("kitchen,")


def test_few_shot_gold_runs_on_a_real_causal_model(cli):
    outcome = cli(
        "task=coma", "data=sample", "prompt=FEW_SHOT_GOLD", "model=smollm", "limit=1", "task.templates=[0]",
        "model.max_tokens=8",
    )  # fmt: skip
    (row,) = outcome.rows
    assert len(row["messages"]) == 12
    assert row["reply"].strip()[0] in "ABCD"


def test_another_judge_or_penalty_loads_no_weights(cli, tiny):
    first = cli(*SMALL, *tiny)
    again = cli(*SMALL, *tiny, "judge=newterm_paper", "penalty=guessing", "model.batch_size=1")
    assert "Loading" in first.stderr
    assert "Loading" not in again.stderr
    assert again.record["models"]["model"]["calls"] == 0
    assert [row["reply"] for row in again.rows] == [row["reply"] for row in first.rows]


def test_new_weights_under_the_same_name_are_asked_again(cli, tmp_path):
    base, adapter = save_tiny_model(tmp_path / "base"), tmp_path / "lora"
    arguments = (*SMALL, "model=hf", f"model.name={base}", "prompt.answer=letter")

    def calls(*more):
        return cli(*arguments, *more).record["models"]["model"]["calls"]

    save_adapter(base, adapter, seed=1)
    assert [calls(), calls(f"model.adapter={adapter}"), calls(f"model.adapter={adapter}")] == [6, 6, 0]
    save_adapter(base, adapter, seed=2)
    assert [calls(f"model.adapter={adapter}"), calls("model.dtype=bfloat16"), calls("model.dtype=float32")] == [6, 6, 0]
    save_tiny_model(base, seed=1)
    assert calls() == 6


def test_a_sweep_loads_each_model_once_and_frees_it(cli, tmp_path, monkeypatch):
    names = ",".join(str(save_tiny_model(tmp_path / name, seed=seed)) for seed, name in enumerate("ab"))
    load, alive_at_load = weights.load, []

    def networks():
        gc.collect()
        return sum(type(thing) is transformers.LlamaForCausalLM for thing in gc.get_objects())

    def counting(needed):
        alive_at_load.append(networks())
        return load(needed)

    weights.release()
    before = networks()
    monkeypatch.setattr(weights, "load", counting)
    outcome = cli("-m", *SMALL, "prompt=BASE,GOLD", "model=hf", f"model.name={names}", "prompt.answer=letter")
    assert len(outcome.cells) == 4
    assert alive_at_load == [before, before]
    assert networks() == before


def test_after_kill_9_the_same_command_gives_the_same_results(cli, tiny, home, tmp_path, monkeypatch):
    settings = ("data=sample", "limit=10", *tiny, "model.batch_size=1", "model.max_tokens=12")
    arguments, out = cli.completed(settings)
    process = subprocess.Popen([sys.executable, "-m", "harness", *arguments], stderr=subprocess.DEVNULL)
    while process.poll() is None and sum(f.read_bytes().count(b"\n") for f in home.glob("store/*/*/*.jsonl")) < 5:
        time.sleep(0.01)
    process.kill()
    assert process.wait() == -signal.SIGKILL

    resumed = cli(*settings, f"out={out}")
    assert 0 < resumed.record["models"]["model"]["calls"] <= 85
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "elsewhere"))
    assert resumed.rows == cli(*settings).rows


def test_remote_code_runs_only_when_asked_for(cli, tmp_path):
    folder, sign = save_tiny_model(tmp_path / "model"), tmp_path / "ran"
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "homemade", "auto_map": {"AutoConfig": "own.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text(f"open({str(sign)!r}, 'w')")
    assert "model.trust_remote_code=true" in cli.refused(*SMALL, "model=hf", f"model.name={folder}")
    assert not sign.exists()


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        gated = "meta-llama" in self.path
        self.send_response(403 if gated else 404)
        self.send_header("X-Error-Code", "GatedRepo" if gated else "RepoNotFound")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(
    ("model", "advice"),
    [(["model=llama3"], "Accept its terms"), (["model=hf", "model.name=nobody/nothing"], "Check the spelling")],
)
def test_a_gated_or_missing_model_says_what_to_do(cli, tmp_path, model, advice):
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hf"), "HF_TOKEN": ""}
        outcome = cli.process(*SMALL, *model, env=env, status=2)
        hub.shutdown()
    assert advice in outcome.stderr
    assert "HF_TOKEN" in outcome.stderr
    assert "Traceback" not in outcome.stderr


@pytest.mark.parametrize("name", ["Qwen/Qwen3.5-4B", "./ours", "qwen3:8b"])
def test_a_name_in_place_of_a_preset_says_what_to_type(cli, name):
    assert f"model={'hf' if '/' in name else 'openai'} model.name={name}" in cli.refused(*SMALL, f"model={name}")


def test_a_model_that_cannot_load_is_tried_once(cli, tmp_path):
    folder = save_tiny_model(tmp_path / "model")
    (folder / "model.safetensors").write_bytes(b"half a download")
    assert cli.refused(*SMALL, "model=hf", f"model.name={folder}").count("Loading /") == 1


def test_a_sweep_sets_the_base_model_against_its_adapter(cli, tmp_path):
    base = save_tiny_model(tmp_path / "base")
    adapters = f"model.adapter=null,{save_adapter(base, tmp_path / 'lora')}"
    first, second = cli("-m", *SMALL, "model=hf", f"model.name={base}", adapters, "prompt.answer=letter").cells
    assert first.rows[0]["details"]["logprobs"] != second.rows[0]["details"]["logprobs"]


def test_a_thought_that_the_template_opens_is_never_the_answer(cli, tmp_path):
    folder = save_tiny_model(tmp_path / "model", template=TEMPLATE + "<think>")
    arguments = (*SMALL, "model=hf", f"model.name={folder}", "model.max_tokens=3")
    assert "opens a thought" in cli.refused(*arguments, "prompt.answer=letter")
    assert all(row["reply"].startswith("<think>") for row in cli(*arguments).rows)


def test_a_window_beyond_learned_positions_is_refused(cli, tmp_path):
    folder = save_tiny_model(tmp_path / "model", "gpt2", window=16)
    assert "16 positions" in cli.refused(*SMALL, "model=hf", f"model.name={folder}", "model.window=2048")
