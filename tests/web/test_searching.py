import json

import pytest

from harness.errors import UserError
from harness.web import search
from harness.web.recorded import Web
from tests.web_site import BRAVE_KEY, Page, Site, moved

QUERY = 'a & b = "新词" #1?'
PAGES = {f"/{number}": Page(f"<p>Page {number}</p>") for number in range(30)}


@pytest.fixture(autouse=True)
def _key_and_no_waits(monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", BRAVE_KEY)
    monkeypatch.setattr(search, "FIRST_WAIT", 0.001)


def web(site, service="searxng", **settings):
    usual = {"allow_private": ["127.0.0.1"], "key_env": "BRAVE_API_KEY"}
    return Web(service=service, where="web", base_url=site.url, **usual | settings)


def all_pages(query):
    return [(path, "A snippet") for path in PAGES] if query == QUERY else []


@pytest.mark.parametrize(("service", "hits"), [("searxng", 5), ("brave", 25)])
def test_a_search_is_made_once_and_then_replayed_with_its_date(service, hits, home, monkeypatch):
    with Site(PAGES, all_pages) as site:
        found, nothing = first = web(site, service, hits=hits).searches([QUERY, "unheard of"])
        visits = len(site.visits)
        monkeypatch.delenv("BRAVE_API_KEY")
        web(site, service, hits=hits).check([QUERY])
        assert web(site, service, hits=hits).searches([QUERY, "unheard of"]) == first
        assert len(site.visits) == visits
    assert [hit.text for hit in found.hits] == [f"Page {number}" for number in range(hits)]
    assert found.date.startswith("20")
    assert not nothing.hits
    assert not any(BRAVE_KEY in str(visit.headers) for visit in site.visits if visit.path in PAGES)
    assert not any(BRAVE_KEY in path.read_text("utf-8") for path in home.rglob("*.json"))


def test_private_hits_are_refused_until_allowed_and_refreshed():
    with Site(PAGES, all_pages) as site:
        (refused,) = web(site, hits=1, allow_private=[]).searches([QUERY])
        assert web(site, hits=1).searches([QUERY]) == [refused]
        (mended,) = web(site, hits=1, refresh="failed").searches([QUERY])
        assert [visit.path for visit in site.visits] == ["/search", "/0"]
        web(site, hits=1, refresh="all").searches([QUERY])
        assert len(site.visits) == 4
    assert "private" in refused.hits[0].failure
    assert (mended.hits[0].text, mended.hits[0].failure, mended.date) == ("Page 0", "", refused.date)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (Page(status=403), "HTTP 403.*lists json"),
        (Page(status=503), "HTTP 503"),
        (Page("<html>"), "holds no search results"),
        (Page({"results": [], "unresponsive_engines": [["one", "timeout"]]}), "did not answer"),
    ],
)
def test_a_failed_search_is_not_recorded_as_one_without_hits(answer, message):
    with Site() as site:
        site.pages["/search"] = lambda visit: answer if visit.query["q"] == "second" else site.searxng(visit)
        with pytest.raises(UserError, match=message):
            web(site).searches(["first", "second"])
        site.pages["/search"], site.visits = site.searxng, []
        web(site).searches(["first", "second"])
    assert [visit.query["q"] for visit in site.visits] == ["second"]


def test_a_rate_limit_is_waited_out():
    with Site(PAGES, all_pages) as site:
        limited = [Page(status=429, headers={"Retry-After": "0.01"})] * 2
        site.pages["/web/search"] = lambda visit: limited.pop() if limited else site.brave(visit)
        assert web(site, "brave", hits=1).searches([QUERY])[0].hits[0].text == "Page 0"


def test_the_key_goes_nowhere_else(monkeypatch):
    with Site() as other, Site() as site:
        monkeypatch.setenv("BRAVE_API_KEY", "wrong-key-456")
        with pytest.raises(UserError, match="Check BRAVE_API_KEY") as error:
            web(site, "brave").searches([QUERY])
        assert "wrong-key" not in str(error.value)
        site.pages["/web/search"] = moved(other.url)
        with pytest.raises(UserError, match="HTTP 302"):
            web(site, "brave").searches([QUERY])
        assert not other.visits
        monkeypatch.delenv("BRAVE_API_KEY")
        with pytest.raises(UserError, match="Set BRAVE_API_KEY"):
            web(site, "brave").check([QUERY])


def test_a_damaged_or_later_record_is_refused(home):
    with Site() as site:
        web(site).searches([QUERY])
        (record,) = (home / "web").iterdir()
        for content, message in ((json.dumps({"format_version": 2}), "later harness"), ("{", "damaged")):
            record.write_text(content)
            with pytest.raises(UserError, match=message):
                web(site).searches([QUERY])


def test_braves_key_goes_to_another_address_only_if_it_is_named():
    with Site(PAGES, all_pages) as site, pytest.raises(UserError, match=r"rag\.web\.key_env"):
        web(site, "brave", key_env=None).searches([QUERY])
    assert not site.visits
