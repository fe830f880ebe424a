"""Replies that are held to a schema, joined calls, and the yield of each stage."""

import json
import re

import pytest
from jsonschema import validate

from harness.build.asker import joint_schema
from harness.data.schemas import strict_schema
from tests.generating import MISUSED, QUICK, SINGLY, Generator, glossary, is_right
from tests.loopback import Fail, Loopback

FULL_SIZE = ("build.items_per_term=4", "build.candidates_per_item=2")
KEYS = ("meaning", "terms", "sentences", "endings", "items", "set", "uses", "misuses", "letters", "rating")


def schema_sent(call):
    if call.protocol == "anthropic":
        return call.body.get("output_config", {}).get("format", {}).get("schema")
    return call.body.get("response_format", {}).get("json_schema", {}).get("schema")


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
@pytest.mark.parametrize("wording", ["build", "build_joined", "build_sets"])
def test_a_hosted_generator_is_sent_a_schema_that_a_right_reply_fits(cli, tmp_path, protocol, wording):
    generator = Generator(badly=0, cue=6)
    with Loopback(generator) as server:
        model = server.arguments(protocol=protocol)
        cli("recipe=build", f"data={glossary(tmp_path)}", *model, *QUICK, f"wording@build.prompts={wording}")
    assert server.calls
    for call in server.calls:
        said = generator(call)
        validate(json.loads(said[said.index("{") : said.rindex("}") + 1]), schema_sent(call))


@pytest.mark.parametrize("message", ["This response_format type is unavailable now", "json_schema is not supported"])
def test_a_server_that_takes_no_schema_is_asked_without_and_no_key_changes(cli, tmp_path, message):
    generator = Generator()
    with Loopback(lambda call: Fail(400, message) if schema_sent(call) else generator(call)) as server:
        command = ["recipe=build", f"data={glossary(tmp_path)}", *server.arguments(), *QUICK]
        first = cli(*command)
        assert first.stderr.count("rejects a JSON schema") == 1 and first.metrics["n"]
        server.calls.clear()
        assert cli(*command, "build.constrain=false").metrics["n"] == first.metrics["n"]
        assert not server.calls


@pytest.mark.parametrize("key", KEYS)
def test_schemas_keep_to_the_dialect_that_providers_take(key):
    def check(node):
        assert set(node) <= {
            "type",
            "properties",
            "required",
            "additionalProperties",
            "items",
            "minItems",
            "pattern",
            "enum",
        }
        if node["type"] == "object":
            assert node["required"] == list(node["properties"]) and node["additionalProperties"] is False
        for child in [*node.get("properties", {}).values(), *filter(None, [node.get("items")])]:
            check(child)

    check(strict_schema(f"build#{key}"))
    check(joint_schema(strict_schema(f"build#{key}")))


def test_joined_calls_are_few_and_each_verdict_reaches_its_own_candidate(build):
    built = build(SINGLY, *FULL_SIZE, generator=Generator(badly=0, cue=6).reply)
    assert len(built.script.requests) <= 20 * 4
    assert not [drop for drop in built.card["dropped"] if "filter" in drop["stage"]]
    assert all(row["gold"] == (MISUSED not in row["question"]) for row in built.rows("CSJ"))
    for row in built.rows("COMA") + built.rows("COST"):
        assert is_right(row["question"], row["choices"][row["gold"]])
    assert built.card["audit"]["passed"] and min(built.card["items"].values()) >= 12


def test_a_skipped_case_is_asked_again_and_the_card_gives_the_yield(build):
    built = build(SINGLY, "build.tasks=[csj]", *FULL_SIZE, generator=Generator(badly=0.5).reply, terms=8)
    rated = built.card["yield"]["CSJ filter"]
    assert 0 < rated["at_once"] < rated["in_the_end"] == rated["asked"] == built.card["candidates"]["csj"]
    assert "skipped a case, or answered it twice" in {drop["reason"] for drop in built.card["dropped"]}
    assert "met at once" in built.files["README.md"].decode()


def test_the_order_of_joined_sentences_does_not_tell_which_are_misuses(build):
    built = build(SINGLY, "build.tasks=[csj]", generator=Generator(badly=0).reply, terms=8)
    prompts = [
        own.messages[-1]["content"] for own in built.script.requests if "Does each" in own.messages[0]["content"]
    ]
    assert {MISUSED in prompt.splitlines()[2] for prompt in prompts} == {True, False}


def test_joined_requests_of_one_stage_differ_only_in_their_last_message(build):
    requests = build(SINGLY, generator=Generator(badly=0).reply).script.requests
    assert all(own.shared_messages == len(own.messages) - 1 for own in requests)
    assert len({json.dumps(own.messages[:-1]) for own in requests}) == 10
    assert not [own for own in requests if "JSON" in own.messages[-1]["content"]]


def test_joined_wrong_endings_are_the_right_ones_of_other_terms(build):
    written, generator = {}, Generator(badly=0)

    def noting(request):
        reply = generator.reply(request)
        for ending in re.findall(r'"ending": "because (.*?)"', reply):
            written[f"{ending.capitalize()}."] = request.item_id
        return reply

    built = build(SINGLY, "build.tasks=[coma]", generator=noting, terms=8)
    assert len(built.script.requests) == 2 * 8 and len(built.rows("COMA")) >= 12
    for row in built.rows("COMA"):
        owners = [written[option] for option in row["choices"]]
        assert len(set(owners)) == 4 and owners[row["gold"]] == row["term"]


def test_a_term_that_is_put_in_the_ending_makes_an_item_on_its_cause(build):
    generator = Generator(badly=0)

    def backwards(request):
        reply = generator.reply(request)
        return re.sub(r'"premise": (".*?"), "ending": "because (.*?)"', r'"premise": "\2", "ending": \1', reply)

    rows = build(SINGLY, "build.tasks=[coma]", generator=backwards, terms=8).rows("COMA")
    assert {row["split"] for row in rows} == {"cause"}
    assert all(
        row["term"] in row["question"] and is_right(row["question"], row["choices"][row["gold"]]) for row in rows
    )


def test_a_misuse_that_is_an_everyday_sense_of_the_term_is_dropped(build):
    built = build(SINGLY, "build.tasks=[coma,csj]", generator=Generator(badly=0, everyday=9).reply)
    assert all(row["gold"] for row in built.rows("CSJ"))
    dropped = [row for row in built.table("dropped.csv") if "everyday meaning" in row["reason"]]
    assert len(dropped) == 8 and all(MISUSED in row["text"] for row in dropped)
    blind = [own.messages[-1]["content"] for own in built.script.requests if "dictionary" in own.messages[0]["content"]]
    assert len(blind) == 4 and not any("a kind of" in prompt for prompt in blind)
