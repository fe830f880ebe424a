"""Where keys and headers go, and how headers tell stored replies apart."""

import json
import shutil

import pytest

from harness.models.hosted.providers import key_variables
from harness.models.store import SUFFIX
from harness.runs.assembly import build_models
from harness.runs.config import compose
from tests.loopback import Fail, Loopback, questions

BATCH = ["model.batch=true", "model.poll_seconds=0.02"]
ROUTED = "+model.headers_env.X-Route=ROUTE"


@pytest.fixture
def credentials(monkeypatch):
    """Every variable that an SDK reads. Each value has `mine` in it."""
    for name in ("OPENAI", "ANTHROPIC", "AZURE_OPENAI", "GEMINI"):
        monkeypatch.setenv(f"{name}_API_KEY", f"mine-{name}")
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "mine")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: mine\nauthorization: Bearer mine\nX-Api-Key: mine")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: mine\nAuthorization: Bearer mine\nx-api-key: mine")


@pytest.mark.usefixtures("credentials")
@pytest.mark.parametrize("way", [[], BATCH])
@pytest.mark.parametrize(
    "model",
    [["model=openai"], ["model=anthropic"], ["model=gemini"], ["model=azure"], ["model=azure", "model.api_version=v"]],
)
def test_another_address_gets_nothing_from_the_environment(cli, monkeypatch, model, way):
    monkeypatch.setenv("OPENAI_API_KEYS", "mine-1,mine-2")
    with Loopback() as server:
        cli(*questions(2), *model, "model.name=a", f"model.base_url={server.url}", *way)
    assert len(server.calls) == 2
    assert not any("mine" in value for call in server.calls for value in call.headers.values())


@pytest.mark.usefixtures("credentials")
def test_a_401_says_how_to_name_a_key_and_only_that_key_is_sent(cli, protocol):
    key, named = f"mine-{protocol.upper()}", f"model.key_env={protocol.upper()}_API_KEY"
    with Loopback(keys={key}) as server:
        arguments = [*questions(1), *server.arguments(protocol=protocol)]
        assert named in cli(*arguments, status=1).stderr
        cli(*arguments, named)
    assert [value.split()[-1] for value in server.calls[-1].headers.values() if "mine" in value] == [key]


def test_the_address_in_the_sdks_variable_gets_its_key_and_headers(cli, monkeypatch, protocol):
    sdk = protocol.upper()
    monkeypatch.setenv(f"{sdk}_API_KEY", "the-key")
    with Loopback(keys={"the-key"}) as server:
        monkeypatch.setenv(f"{sdk}_BASE_URL", server.url)
        arguments = [*questions(1), *server.arguments(protocol=protocol)]
        for team, command in (("red", arguments), ("red", arguments[:-1]), ("blue", arguments[:-1])):
            monkeypatch.setenv(f"{sdk}_CUSTOM_HEADERS", f"X-Team: {team}")
            cli(*command)
    assert [call.headers["X-Team"] for call in server.calls] == ["red", "blue"]


@pytest.mark.usefixtures("credentials")
@pytest.mark.parametrize(
    ("model", "key"),
    [
        (["model=openai"], "mine-OPENAI"),
        (["model=openai", "model.base_url=https://eu.api.openai.com/v1"], "mine-OPENAI"),
        (["model=anthropic"], "mine-ANTHROPIC"),
        (["model=gemini"], "mine-GEMINI"),
        (["model=azure", "model.base_url=https://ours.openai.azure.com/openai/v1"], "mine-AZURE_OPENAI"),
    ],
)
def test_each_provider_has_its_own_key(model, key):
    chains = build_models(compose([*model, "model.name=a"]))["model"].model.chains
    assert [[own.secret for own in chain] for chain in chains] == [[key]]


@pytest.mark.parametrize(
    "address",
    [
        "http://api.openai.com/v1",
        "https://api.openai.com.example/v1",
        "https://proxy.example/api.openai.com",
        "https://gateway.example/theirs/v1",
        "https://gateway.example/ours-not/v1",
    ],
)
def test_an_address_that_only_resembles_a_providers_has_no_key(monkeypatch, address):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/ours/v1")
    assert key_variables("openai", "https://gateway.example/ours/v1") == ["OPENAI_API_KEY"]
    assert key_variables("openai", address) == []


def test_a_redirect_does_not_take_the_key_along(cli, monkeypatch, protocol):
    monkeypatch.setenv(f"{protocol.upper()}_API_KEY", "the-key")
    with Loopback() as other, Loopback(lambda call: Fail(307, headers={"location": f"{other.url}/messages"})) as server:
        cli(*questions(1), *server.keyed(protocol), status=1)
    assert server.calls and not other.calls


def test_a_short_header_is_hidden_in_a_servers_complaint(cli, monkeypatch):
    monkeypatch.setenv("ROUTE", "Bearer hush-42")
    with Loopback(lambda call: Fail(401, f"Unknown: {call.headers['X-Route']}")) as server:
        assert "Unknown: Bearer [key]" in cli(*questions(1), *server.arguments(), ROUTED, status=1).stderr


def routed(call):
    return call.headers.get("X-Route", "C")[-1]


def test_each_value_of_a_header_has_its_own_replies(cli, monkeypatch, tmp_path):
    with Loopback(routed) as server:
        plain = [*questions(1), *server.arguments()]
        assert cli(*plain).rows[0]["reply"] == "C"
        for route in "ABA":
            monkeypatch.setenv("ROUTE", f"deployment-of-{route}")
            assert cli(*plain, ROUTED).rows[0]["reply"] == route
    assert len(server.calls) == 3
    assert not any(b"deployment-of" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_credential_can_be_rotated_or_absent_in_a_replay(cli, monkeypatch):
    with Loopback() as server:
        arguments = [*questions(1), *server.arguments(), ROUTED, "model.credential_headers=[x-route]"]
        for token in ("first", "second", ""):
            monkeypatch.setenv("ROUTE", token)
            cli(*arguments)
    assert len(server.calls) == 1


def stored_with_no_record_of_headers(cli, home, arguments):
    run = cli(*arguments)
    for path in home.glob(f"store/*/*/*{SUFFIX}"):
        path.rename(str(path).removesuffix(SUFFIX) + ".jsonl")
    return run


def test_replies_with_no_record_of_their_headers_go_to_the_first_value_alone(cli, monkeypatch, home):
    monkeypatch.setenv("ROUTE", "A")
    with Loopback(routed) as server:
        arguments = [*questions(1), *server.arguments(), ROUTED]
        stored_with_no_record_of_headers(cli, home, [*arguments, "model.credential_headers=[X-Route]"])
        for route, calls in (("A", 1), ("B", 2), ("A", 2)):
            monkeypatch.setenv("ROUTE", route)
            assert (cli(*arguments).rows[0]["reply"], len(server.calls)) == (route, calls)
    (heir,) = home.glob("store/*/*/heir.json")
    assert json.loads(heir.read_bytes())["format_version"] == 1


def test_an_open_batch_with_no_record_of_its_headers_is_not_paid_for_again(cli, monkeypatch, home):
    def lose_the_key(call):
        server.keys = set()
        return "A"

    monkeypatch.setenv("ROUTE", "A")
    with Loopback(lose_the_key) as server:
        arguments = [*questions(2), *server.arguments(), *BATCH, ROUTED]
        cli(*arguments, "model.credential_headers=[X-Route]", status=1)
        (order,) = home.glob("store/*/*/batches/*")
        order.rename(order.with_name(order.name.replace(".2.json", ".json")))
        server.keys = None
        assert cli(*arguments).metrics["n"] == len(server.calls) == 2


def test_they_stay_where_a_run_shows_that_they_were_asked_with_no_header(cli, monkeypatch, home):
    monkeypatch.setenv("ROUTE", "A")
    with Loopback(routed) as server:
        plain = [*questions(1), *server.arguments()]
        shutil.copytree(stored_with_no_record_of_headers(cli, home, plain).folder, home / "runs" / "earlier")
        assert [cli(*plain, *header).rows[0]["reply"] for header in ([ROUTED], [])] == ["A", "C"]
    assert len(server.calls) == 2
