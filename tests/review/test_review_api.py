"""Who is given what, and who may see and change what."""

import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest


def test_pages_hold_one_task_and_at_most_ten_items(make_folder, application):
    site = application(make_folder("terms", each=12))
    ada = site.join("Ada")
    assert [(page["task"], len(page["items"])) for page in ada.session["pages"]] == [
        (task, size) for task in ("coma", "cost", "csj") for size in (10, 2)
    ]
    orders = [{i["id"]: i["options"] for i in one.items if i["split"]} for one in (ada, site.join("Bo"))]
    assert orders[0].keys() == orders[1].keys() and orders[0] != orders[1]


def test_the_least_answered_items_go_first_and_a_crowd_spreads_out(folder, application):
    site = application(folder)
    crowd = [site.join(f"Reviewer {number}", 3) for number in range(8)]
    assert set(Counter(item["id"] for one in crowd for item in one.items).values()) == {2}
    for one in crowd[:3]:
        one.answer_all(site.gold)
    assert {item["id"] for item in site.join("Late", 3).items} == {item["id"] for item in crowd[3].items}


def test_a_returning_reviewer_changes_answers_and_gets_as_many_more_as_asked(folder, application):
    ada = application(folder).join("Ada", 6)
    first, second = ada.items[:2]
    ada.put(first, choice=2)
    ada.put(first, choice="other", fitting=[3, 0], comment="both \ud83e 新")
    ada.put(second, choice="none")
    ada.put(second, choice=None)
    ada.send = application(folder).send
    for _ in range(2):
        ada.send("PUT", "/api/questions", ada.key, {"count": 10})
    items = ada.reload().items
    assert len({item["id"] for item in items}) == 10 and ada.session["available"] == 2
    assert items[0] == first | {"answer": {"choice": "other", "fitting": [0, 3], "comment": "both \ud83e 新"}}
    assert items[1] == second


def test_what_a_reviewer_receives_does_not_depend_on_the_gold(monkeypatch, make_folder, application):
    monkeypatch.setattr("harness.review.assignments.time", lambda: 1e9)
    one, other = make_folder("one"), make_folder("other")
    for name in ("COMA.jsonl", "COST.jsonl"):
        rows = one.rows(name)[::-1]
        other.write(name, [row | {"choices": row["choices"][::-1], "gold": (2 - row["gold"]) % 4} for row in rows])
    other.write("CSJ.jsonl", [row | {"gold": not row["gold"]} for row in one.rows("CSJ.jsonl")[::-1]])
    sites = [application(one)]
    shutil.copy(one.path / "review.sqlite", other.path)  # the same random draws
    sites.append(application(other))
    received = []
    for site in sites:
        ada = site.join("Ada", 9).answer_all(lambda question, options: options[0])
        session = site.client.get("/api/session", headers={"Authorization": f"Bearer {ada.key}"})
        received.append((ada.session, session.data, site.client.get("/").data, site.client.get("/owner").data))
    assert received[0] == received[1]


def test_a_name_opens_nobodys_answers(folder, application):
    site = application(folder)
    ada, bo = site.join("Ada", 3).answer_all(site.gold).reload(), site.join("Bo", 3)
    before = ada.session
    for name in ("Ada", " ADA ", "Ａda"):
        status, reply = site.send("POST", "/api/reviewers", body={"name": name, "count": 3, "key": "0" * 32})
        assert status == 409 and "personal link" in reply["error"]
    for secret in ("Ada", "", "1", "0" * 32):
        assert site.send("GET", "/api/session", secret)[0] == 401
    assert bo.put(ada.items[0], choice=0) == 404
    assert ada.reload().session == before
    assert ada.key.encode() not in (folder.path / "review.sqlite").read_bytes()


def test_a_join_can_be_repeated(folder, application):
    site = application(folder)
    ada = site.join("Ada", 3)
    assert site.send("POST", "/api/reviewers", body={"name": "Ada", "count": 3, "key": ada.key}) == (200, ada.session)


def test_every_route_of_the_owner_needs_the_owners_token(folder, application):
    site = application(folder)
    ada = site.join("Ada")
    rules = [rule for rule in site.client.application.url_map.iter_rules() if rule.endpoint.startswith("owner.")]
    assert len(rules) == 5
    for rule in rules:
        (method,) = rule.methods - {"HEAD", "OPTIONS"}
        for secret in ("", ada.key, "é"):
            assert site.send(method, rule.build({"reviewer": 1})[1].partition("?")[0], secret, {})[0] == 401
    assert site.send("GET", "/api/owner/overview", site.owner)[0] == 200


def test_the_owner_replaces_a_lost_link(folder, application):
    site = application(folder)
    ada = site.join("Ada", 3).answer_all(site.gold).reload()
    _, reply = site.send("POST", "/api/owner/reviewers/1/link", site.owner)
    assert site.send("GET", "/api/session", ada.key)[0] == 401
    assert site.send("GET", "/api/session", reply["link"].partition("#key=")[2]) == (200, ada.session)


def test_other_sites_are_refused(folder, application):
    site = application(folder)
    join = {"name": "Eve", "count": 1, "key": "0" * 32}
    for origin in ("https://elsewhere.example", "http://localhost:81", "null"):
        assert site.send("POST", "/api/reviewers", body=join, Origin=origin)[0] == 403
    assert site.client.post("/api/reviewers", data=join).status_code == 415
    for host in ("rebound.example", "localhost.example:80", "127.0.0.1.example"):
        assert site.send("POST", "/api/reviewers", body=join, Host=host, Origin=f"http://{host}")[0] == 403
    assert not site.store.reviewers()
    for host in ("localhost:9000", "127.0.0.1:9000", "[::1]:9000"):  # as through a tunnel
        assert site.send("POST", "/api/reviewers", body=join, Host=host, Origin=f"http://{host}")[0] == 200


def test_bad_requests_are_refused_and_change_nothing(folder, application):
    site = application(folder)
    ada = site.join("Ada")
    before = ada.session
    for answer in ({}, {"choice": 4}, {"choice": True}, {"choice": "other", "fitting": [-1]}):
        assert ada.put(ada.items[0], **answer) == 400
    assert ada.put(ada.items[0], choice="other", comment="x" * 1001) == 400
    assert [ada.put(ada.items[-1], choice=choice) for choice in (2, "none")] == [400, 400]
    for change in ({"name": " "}, {"name": "a\0"}, {"name": "\ud83e"}, {"name": "x" * 61}, {"count": 0}, {"key": "1"}):
        assert site.send("POST", "/api/reviewers", body={"name": "Bo", "count": 1, "key": "0" * 32} | change)[0] == 400
    for body, status in (("[" * 9000, 400), ("{", 400), ("[]", 400), (" " * 20000, 413)):
        assert site.client.post("/api/reviewers", data=body, content_type="application/json").status_code == status
    assert ada.reload().session == before and len(site.store.reviewers()) == 1


def test_an_answer_that_cannot_be_written_is_not_acknowledged(folder, application):
    ada = application(folder).join("Ada")
    (folder.path / "review.sqlite").unlink()
    assert ada.put(ada.items[0], choice=0) == 503


@pytest.mark.parametrize("recipe", ["review", "review_export"])
def test_a_later_or_damaged_database_is_refused_untouched(cli, folder, application, recipe):
    application(folder).store.close()
    arguments = [f"recipe={recipe}", f"data={folder}", *["recipe.port=0"] * (recipe == "review")]
    with closing(sqlite3.connect(folder.path / "review.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    assert "later harness" in cli.refused(*arguments)
    (folder.path / "review.sqlite").write_bytes(b"no database" * 20)
    assert "review.sqlite cannot be used" in cli.refused(*arguments)
    assert (folder.path / "review.sqlite").read_bytes() == b"no database" * 20


def test_a_missing_figure_of_agreement_has_its_reason(folder, application):
    site = application(folder)

    def overview():
        return site.send("GET", "/api/owner/overview", site.owner)[1]["html"]

    site.join("Ada").answer_all(lambda question, options: options[0] if "True" in options else "None")
    assert "COMA, COST, CSJ, all: there is no figure, because no item has two answers" in overview()
    site.join("Bo").answer_all(lambda question, options: options[0] if "True" in options else "None")
    assert "COMA, COST, CSJ: there is no figure, because those answers are all the same" in overview()
    site.join("Cy", 3).answer_all(site.gold)
    assert "all: there is no kappa, because the items have different numbers" in overview()
