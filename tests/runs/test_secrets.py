"""A key that reaches a setting is sent where the user said, and is saved and shown nowhere."""

import pytest

from tests.loopback import Fail, Loopback, questions

KEY, HEADER = "sk-live-4f9Xq27Lm0Zp81Tt", "Bearer gw-7Hc2Vn55Rr90Kd"


def holders(outcome, *folders, secret=KEY):
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert files
    found = [path.name for path in files if secret.encode() in path.read_bytes() or secret in str(path)]
    return found + ["output"] * (secret in outcome.stdout + outcome.stderr)


@pytest.mark.usefixtures("mlflow_ready")
def test_a_key_in_a_setting_reaches_no_file_and_not_mlflow(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with Loopback(lambda call: Fail(400, f"Bad: {KEY}") if call.number == 0 else f"A {KEY}") as server:
        leaking = ["+model.extra.user=${oc.env:OPENAI_API_KEY} at home", "wording.coma.system=${oc.env:OPENAI_API_KEY}"]
        arguments = [*questions(3), *server.arguments(), *leaking]
        outcome = cli(*arguments, "tracking=true", status=1)
        assert cli(*arguments).metrics["n"] == 3
    assert len(server.calls) == 4 and server.calls[0].body["user"] == f"{KEY} at home"
    assert not holders(outcome, tmp_path)
    for shown in (["--cfg", "job"], ["dry_run=true", "resume=false"]):
        printed = cli(*arguments, *shown).stdout
        assert KEY not in printed and ("[key]" in printed)
    assert cli("recipe=compare", f"runs=[{outcome.folder}]", status=None).status != 2
    assert "holds a key" in cli.refused("recipe=export_store", f"runs=[{outcome.folder}]")


def test_a_typed_key_is_not_saved_with_a_sweeps_jobs(cli, tmp_path):
    with Loopback() as server:
        grid = ["-m", "hydra/launcher=submitit_local", *questions(1), *server.arguments(), f"+model.extra.user={KEY},x"]
        outcome = cli.process(*grid, env={"OPENAI_API_KEY": KEY})
    assert {call.body["user"] for call in server.calls} == {KEY, "x"}
    assert not holders(outcome, tmp_path)


def test_a_key_from_a_file_is_known_before_anything_is_saved(cli, tmp_path, monkeypatch, home):
    (tmp_path / "keys").write_text(secret := "file-3Qw8Ee41Yy65Uu")
    monkeypatch.setenv("HARMLESS", secret)
    with Loopback() as server:
        own = [f"model.key_file={tmp_path / 'keys'}", "+model.extra.user=${oc.env:HARMLESS}"]
        outcome = cli(*questions(1), *server.arguments(), *own)
    assert not holders(outcome, outcome.folder, home, secret=secret)


@pytest.mark.parametrize("protocol", ["openai", "anthropic"])
def test_a_gateways_header_comes_from_the_environment(cli, tmp_path, monkeypatch, protocol):
    with Loopback() as server:
        plain = [*questions(2), *server.arguments(protocol=protocol)]
        arguments = [*plain, "+model.headers_env.Proxy-Authorization=GATEWAY"]
        assert "set the variable GATEWAY" in cli.refused(*arguments)
        monkeypatch.setenv("GATEWAY", HEADER)
        outcome = cli(*arguments)
        cli(*plain)  # the header is no part of the store's key
    assert [call.headers["Proxy-Authorization"] for call in server.calls] == [HEADER] * 2
    assert not holders(outcome, tmp_path, secret=HEADER.split()[1])
    assert "other-9Zz" not in cli.refused(*plain, "+model.headers_env.X-Token=other-9Zz")
