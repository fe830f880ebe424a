"""model=vllm, ollama and llama_cpp. Each test starts a server on a free port, and none calls a preset's address."""

import asyncio
import json
import math
import shutil
import subprocess
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

import pytest

from harness.data.schemas import schema_problem, strict_schema
from harness.errors import Halt
from harness.models.hosted.openai_model import OpenAIModel
from harness.models.hosted.server import ServerModel
from harness.records import Request, Status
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
    assert {call.key for call in server.calls} == {"none"}


def scoring_words(call, written="<assistant>", opened="<assistant>"):
    """As vLLM answers, for a tokenizer of whole words, each of which costs its number of letters."""
    assert call.body["continue_final_message"] != call.body["add_generation_prompt"]
    heads = {"system": "<system>", "user": "<user>", "assistant": written}
    turns = " ".join(f"{heads[message['role']]} {message['content']}" for message in call.messages)
    words = turns.split() + opened.split() * call.body["add_generation_prompt"]
    places = [None, *({word: {"logprob": -len(word), "rank": 1, "decoded_token": word}} for word in words[1:])]
    call.tokens = len(words), 1
    usage = {"prompt_tokens": len(words), "completion_tokens": 1}
    return Raw({"choices": [{"message": {"content": "x"}}], "prompt_logprobs": places, "usage": usage})


@pytest.mark.parametrize("written", ["<assistant>", "<assistant> <think> </think>"])
def test_likelihood_sums_the_options_own_tokens_and_counts_all_calls(cli, written):
    with Loopback(partial(scoring_words, written=written)) as server:
        command = [*questions(3), *through("vllm", server.url), "prompt.answer=likelihood"]
        first = cli(*command)
        assert cli(*command).rows == first.rows
        assert len(server.calls) == 2 + 3 * 5  # the first two look at the template
        assert first.metrics["model/input_tokens"] == sum(call.tokens[0] for call in server.calls[2:])
        server.script = lambda call: "A"
        unable = cli(*command, "resume=false", status=1)
    for row in first.rows:
        assert list(row["details"]["logprobs"].values()) == [-len(text.replace(" ", "")) for text in row["options"]]
    assert "no log-probabilities for a prompt" in unable.stderr and unable.metrics["n"] == 0


def test_likelihood_is_refused_where_the_prompt_would_open_a_thought(cli):
    with Loopback(partial(scoring_words, opened="<assistant> <think> NEWLINE")) as server:
        stopped = cli(*questions(3), *through("vllm", server.url), "prompt.answer=likelihood", status=1)
    assert stopped.metrics["n"] == 0 and "reasoning_effort=none" in stopped.stderr


def test_letters_are_refused_while_the_model_thinks(cli):
    def answer(call):
        first = "B" if call.body.get("reasoning_effort") == "none" else "<think>"
        return Say(first, top_tokens={first: -0.01, "A": -20})

    with Loopback(answer) as server:
        command = [*questions(2), *through("vllm", server.url), "prompt.answer=letter"]
        stopped = cli(*command, status=1)
        assert stopped.metrics["n"] == 0 and "reasoning_effort=none" in stopped.stderr
        assert [row["answer"] for row in cli(*command, "model.reasoning_effort=none").rows] == ["B", "B"]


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


def test_prompts_far_below_the_context_need_no_second_call(cli):
    with Loopback(cutting(32768, whole_messages=True)) as server:
        assert cli(*questions(20), *through("ollama", server.url)).metrics["n"] == 20
    assert len(server.calls) <= 20 + 3


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    from tests.gguf_files import write_gguf

    if not (shutil.which("llama-server") or shutil.which("ollama")):
        pytest.skip("Neither llama-server nor ollama is on PATH. conda-forge has both.")
    yield (file := write_gguf(SMOLLM, tmp_path_factory.mktemp("gguf") / "smollm.gguf"))
    file.unlink()


@pytest.fixture
def llama_server(gguf):
    if not (program := shutil.which("llama-server")):
        pytest.skip("llama-server is not on PATH. conda-forge's llama.cpp has it.")
    options = ["--ctx-size", "1024", "--parallel", "1", "--threads", "1", "--jinja", "--offline"]
    with serving([program, "--model", gguf, *options], partial(_ready, "health")) as address:
        yield f"{address}/v1"


@pytest.fixture(scope="module")
def ollama(gguf):
    """Serves SmolLM2 in a context of 256 tokens: as `small`, and as `thinker`, whose template opens a thought."""
    if not (program := shutil.which("ollama")):
        pytest.skip("ollama is not on PATH. conda-forge has it.")
    turns = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}"
    turns += "{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n{{ if .Think }}<think>{{ end }}"
    with TemporaryDirectory() as home:
        own = ["env", f"HOME={home}", f"OLLAMA_MODELS={home}", "OLLAMA_NO_CLOUD=1", "OLLAMA_CONTEXT_LENGTH=256"]
        with serving([*own, program, "serve"], partial(_ready, "api/version"), "OLLAMA_HOST") as address:
            recipes = {
                "small": f"FROM {gguf}\nPARAMETER num_thread 1",
                "thinker": f'FROM small\nTEMPLATE """{turns}"""',
            }
            for name, recipe in recipes.items():
                (file := Path(home, "Modelfile")).write_text(recipe, encoding="utf-8")
                command = [*own, f"OLLAMA_HOST={address}", program, "create", name, "--file", file]
                subprocess.run(command, check=True, capture_output=True)
            yield f"{address}/v1"


def _ready(path, port):
    try:
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/{path}"):
            return True
    except OSError:
        return False


def in_turn(model, *requests):
    async def asked():
        try:
            return [await model.reply(request) for request in requests]
        finally:
            await model.close()

    return asyncio.run(asked())


def test_ollama_answers_as_the_model_does_in_this_process(cli, ollama):
    asked = [*questions(2), "prompt.answer=letter"]
    theirs, ours = (cli(*asked, *model).rows for model in (through("ollama", ollama), ["model=smollm"]))
    for served, here in zip(theirs, ours, strict=True):
        assert (served["answer"], served["input_tokens"]) == (here["answer"], here["input_tokens"])
        assert served["details"]["logprobs"] == pytest.approx(here["details"]["logprobs"], abs=0.05)


def test_a_prompt_that_ollama_cuts_is_an_error(ollama):
    """Each digit is a token, so the second prompt looks shorter than the first, and is so once it is cut."""
    digits = (*user("7" * 240), {"role": "assistant", "content": "A"}, *user("And now?"))
    story = user("cat " * 225 + "Tell me a very long story.")  # fits, but the reply does not
    prompts = [user("international " * 200), digits, user("and " * 260), story]
    model = ServerModel(name="small", base_url=ollama, cuts_prompts=True, max_tokens=24)
    whole, *cut = in_turn(model, *(Request(messages=messages) for messages in prompts))
    assert whole.status is not Status.ERROR and whole.input_tokens > 200
    assert ["OLLAMA_CONTEXT_LENGTH" in reply.error for reply in cut] == [True] * 3


def test_ollama_gives_letters_of_a_thinking_model_once_thinking_is_off(ollama):
    settings = {"name": "thinker", "base_url": ollama, "logprobs": True}
    question = Request(messages=user("Which is a fruit?\nA. apple\nB. brick\nGive the letter."), candidates=("A", "B"))
    with pytest.raises(Halt, match="reasoning_effort=none"):
        in_turn(ServerModel(**settings), question)
    [reply] = in_turn(ServerModel(**settings, reasoning_effort="none"), question)
    assert reply.status is Status.OK and sum(map(math.exp, reply.logprobs)) > 0.25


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
    [reply] = in_turn(model, Request(messages=user("Tell me a story."), schema=strict_schema("build#rating")))
    assert schema_problem(json.loads(reply.text), "build#rating") is None
