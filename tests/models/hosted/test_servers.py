"""model=vllm, ollama and llama_cpp. Each test starts a server on a free port, and none calls a preset's address."""

import asyncio
import json
import shutil
from urllib.request import ProxyHandler, build_opener

import pytest

from harness.data.schemas import schema_problem, strict_schema
from harness.models.hosted.openai_model import OpenAIModel
from harness.records import Request
from harness.runs.config import compose
from tests.loopback import Loopback, Raw, Say, questions
from tests.processes import serving
from tests.tiny_models import SMOLLM, user


def through(preset, url):
    return [f"model={preset}", "model.name=small", f"model.base_url={url}"]


@pytest.mark.parametrize(("preset", "port"), [("vllm", 8000), ("ollama", 11434), ("llama_cpp", 8080)])
def test_a_preset_knows_the_usual_address_and_sends_no_providers_key(cli, monkeypatch, preset, port):
    assert compose([f"model={preset}", "model.name=a"])["model"]["base_url"] == f"http://localhost:{port}/v1"
    monkeypatch.setenv("OPENAI_API_KEY", "test-key-123")
    with Loopback() as server:
        assert cli(*questions(2), *through(preset, server.url)).metrics["n"] == 2
        if preset != "vllm":
            assert "cannot serve" in cli.refused(
                *questions(2), *through(preset, server.url), "prompt.answer=likelihood"
            )
    assert [call.key for call in server.calls] == ["none", "none"]


def scoring_words(call):
    """As vLLM answers, for a tokenizer of whole words, each of which costs its number of letters."""
    turns = [word for message in call.messages for word in [f"<{message['role']}>", *message["content"].split()]]
    assert call.body["continue_final_message"] != call.body["add_generation_prompt"]
    words = turns + ["<assistant>"] * call.body["add_generation_prompt"]
    places = [None, *({word: {"logprob": -len(word), "rank": 1, "decoded_token": word}} for word in words[1:])]
    return Raw({"choices": [{"message": {"content": "x"}}], "prompt_logprobs": places, "usage": {"prompt_tokens": 9}})


def test_likelihood_sums_the_options_own_tokens(cli):
    with Loopback(scoring_words) as server:
        command = [*questions(3), *through("vllm", server.url), "prompt.answer=likelihood"]
        rows = cli(*command).rows
        assert cli(*command).rows == rows
        assert len(server.calls) == 3 * 5
        server.script = lambda call: "A"
        unable = cli(*command, "resume=false", status=1)
    for row in rows:
        assert list(row["details"]["logprobs"].values()) == [-len(text.replace(" ", "")) for text in row["options"]]
    assert "no log-probabilities for a prompt" in unable.stderr and unable.metrics["n"] == 0


def test_letters_take_one_call(cli):
    with Loopback(lambda call: Say("B", top_tokens={"B": -0.1, "A": -3})) as server:
        assert cli(*questions(1), *through("vllm", server.url), "prompt.answer=letter").rows[0]["answer"] == "B"
    assert len(server.calls) == 1


def cutting(window, whole_messages):
    """As Ollama does: it drops the oldest turns that do not fit, and then the start of the last one."""

    def answer(call):
        sizes = [len(message["content"].split()) for message in call.messages]
        while whole_messages and sum(sizes) > window and len(sizes) > 2:
            del sizes[1]
        usage = {"prompt_tokens": min(sum(sizes), window), "completion_tokens": 1}
        return Raw({"choices": [{"message": {"content": "A"}, "finish_reason": "stop"}], "usage": usage})

    return answer


@pytest.mark.parametrize("whole_messages", [True, False])
def test_a_cut_prompt_is_never_scored_or_stored(cli, whole_messages):
    with Loopback(cutting(200, whole_messages)) as server:
        command = [*questions(20), "prompt=FEW_SHOT", *through("ollama", server.url)]
        cut = cli(*command, status=1)
        assert (cut.metrics["n"], cut.metrics["errors"]) == (0, 20)
        assert "OLLAMA_CONTEXT_LENGTH" in cut.stderr
        server.script = cutting(4096, whole_messages)
        whole = cli(*command)
    assert (whole.metrics["n"], whole.record["models"]["model"]["calls"]) == (20, 20)


@pytest.fixture
def llama_server(tmp_path):
    if not (program := shutil.which("llama-server")):
        pytest.skip("llama-server is not on PATH. conda-forge's llama.cpp has it.")
    from tests.gguf_files import write_gguf

    file = write_gguf(SMOLLM, tmp_path / "smollm.gguf")
    options = ["--ctx-size", "1024", "--parallel", "1", "--threads", "1", "--jinja", "--offline"]
    with serving([program, "--model", file, *options], _ready) as address:
        yield f"{address}/v1"
    file.unlink()


def _ready(port):
    try:
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/health"):
            return True
    except OSError:
        return False


def test_llama_cpp_answers_as_the_model_does_in_this_process(cli, llama_server):
    served, here = through("llama_cpp", llama_server), ["model=smollm", "model.device=cpu"]
    for mode in ([*questions(4), "prompt.answer=letter"], [*questions(1), "model.max_tokens=3"]):
        theirs, ours = (cli(*mode, *model).rows for model in (served, here))
        for key in ("reply", "status", "input_tokens"):
            assert [row[key] for row in theirs] == [row[key] for row in ours]
    too_long = cli(*questions(1), *served, f"wording.coma.system={'word ' * 2000}", status=1)
    assert too_long.metrics["errors"] == 1 and "context" in too_long.stderr


def test_llama_cpp_holds_a_reply_to_its_schema(llama_server):
    model = OpenAIModel(name="small", base_url=llama_server, max_tokens=40)

    async def asked():
        reply = await model.reply(Request(messages=user("Tell me a story."), schema=strict_schema("build#rating")))
        await model.close()
        return reply

    reply = asyncio.run(asked())
    assert schema_problem(json.loads(reply.text), "build#rating") is None
