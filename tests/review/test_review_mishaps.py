"""What reviewers and owners do by accident, in Chromium."""

from contextlib import contextmanager
from itertools import chain, repeat

import pytest
from playwright.sync_api import expect

from tests.reviewing import PATIENCE_MS, BrowserReviewer, Site, gold_of, pressed, served

PHONE = {"viewport": {"width": 320, "height": 640}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One server for the tests that only join under a name of their own, since each start takes seconds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_HOME", str(tmp_path_factory.mktemp("home")))
        started = Site("data=sample", "task=coma", "limit=4")
    yield started
    assert started.stop() == 0


def owner_of(browser, site):
    owner = BrowserReviewer(browser, site)
    owner.page.goto(f"{site.url}owner#owner={site.tokens['owner']}")
    owner.sees("#overview", "Reviewed")
    return owner


@contextmanager
def no_time_passing(page):
    """So that two taps make a double tap on a slow machine too."""
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
    yield
    page.clock.resume()
    expect(page.locator(".cover")).to_have_count(0, timeout=PATIENCE_MS)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def double_tap(locator):
    locator.tap(trial=True)  # scrolls to it, and waits until it takes input
    x, y = middle(locator)
    with no_time_passing(locator.page):
        locator.page.touchscreen.tap(x, y)
        locator.page.touchscreen.tap(x + 4, y - 4)


def held_back(page, path):
    """Keeps the page's requests for this path waiting, as a slow link does."""
    routes = []
    page.route(f"**/api/{path}", lambda route: routes.append(route))
    return routes


def test_any_tab_sends_what_waits_and_shows_what_another_answered(browser, site):
    late = BrowserReviewer(browser, site)
    late.page.goto(site.url)
    late.page.get_by_label("Your name").fill("Bo")
    ada = late.in_new_tab().join("Ada", 4)
    late.agrees = False
    late.page.get_by_role("button", name="Start").click()
    late.sees("#name", "Ada")
    assert "will forget the personal link" in late.asked[0]

    options = [options for _, options in ada.items()]
    ada.page.keyboard.press("1")
    late.sees("#count", "1 of 4")
    late.items()
    late.page.keyboard.press("2")
    ada.sees(".changed:visible", f"It was: {options[0][0]}")
    assert ada.saved().items() and pressed(ada.page) == [options[0][1]]

    ada.page.context.set_offline(True)
    ada.page.keyboard.press("3")
    ada.page.keyboard.press("4")
    late.sees("#saving", "2 not saved yet")
    ada.page.close()
    late.page.get_by_role("button", name="Finish").click()
    expect(late.page.get_by_text("You can close this page")).to_be_hidden()
    late.page.context.set_offline(False)
    late.saved()
    elsewhere = BrowserReviewer(browser, site)
    elsewhere.page.goto(late.page.locator("#link").input_value())
    elsewhere.items()
    assert pressed(elsewhere.page) == [options[0][1], options[1][2], options[2][3]]

    elsewhere.page.keyboard.press("1")
    elsewhere.saved()
    late.page.evaluate("dispatchEvent(new Event('focus'))")
    late.sees("#count", "4 of 4")


def test_only_the_sites_own_refusal_drops_an_answer_and_it_is_named(browser, folder):
    with served(f"data={folder}", "task=coma") as site:
        ada = BrowserReviewer(browser, site).join("Ada", 4)
        page, questions = ada.page, [question for question, _ in ada.items()]
        statuses = chain((404, 400, 401, 200), repeat(503))
        page.route("**/api/**", lambda route: route.fulfill(status=next(statuses), json={"error": "No."}))
        with page.expect_response(lambda response: response.status == 503):
            for _ in questions:
                page.keyboard.press("1")
        ada.sees("#saving", "4 not saved yet")
    changed = [row["question"] for row in folder.rows("COMA.jsonl")].index(questions[0])
    folder.change("COMA.jsonl", changed, question="Is this another question?")
    with served(f"data={folder}", "task=coma", "limit=1") as site:
        page.unroute_all()
        ada.sees("#refused", questions[0])
        expect(page.locator("#saving")).to_have_text("1 refused", timeout=PATIENCE_MS)
        ada.sees("#count", "3 of 4")
        assert owner_of(browser, site).page.get_by_text("Reviewed: 3 of").is_visible()
        page.reload()
        ada.sees("#refused", questions[0])
        page.get_by_role("button", name="Dismiss").click()
        ada.saved()


def test_answers_that_wait_as_one_list_are_sent(browser, site):
    ada = BrowserReviewer(browser, site).join("Cy", 4)
    with ada.page.expect_response("**/api/session") as session:
        ada.page.reload()
    waiting = [[item["id"], {"choice": "none", "at": 1}] for item in session.value.json()["pages"][0]["items"][:2]]
    key = f"{session.value.headers['x-site']}/outbox/{session.value.json()['id']}"
    ada.page.evaluate("([key, list]) => localStorage.setItem(key, JSON.stringify(list))", [key, waiting])
    ada.page.reload()
    ada.sees("#count", "2 of 4")
    ada.saved().page.reload()  # now only the server has them
    ada.sees("#count", "2 of 4")


def test_a_double_tap_counts_once_whatever_moves_under_the_finger(browser, site):
    ada = BrowserReviewer(browser, site, **PHONE).join("Di", 2)
    page, options = ada.page, ada.items()[-1][1]
    last, reached = page.locator(".item").last, []
    page.expose_function("reached", reached.append)
    page.evaluate("addEventListener('click', (event) => event.target.matches('.cover') || reached(1))")
    double_tap(last.locator(".options button").first)
    assert pressed(page) == [options[0]]
    for target in (
        last.locator(".escapes").get_by_role("button", name="Other"),
        last.get_by_role("button", name="Undo"),
    ):
        double_tap(target)
    for _ in range(2):  # it opens, and then closes
        double_tap(page.locator("summary"))
    page.context.set_offline(True)
    last.locator(".escapes").get_by_role("button", name="None").tap()
    double_tap(page.locator("#problem"))
    assert pressed(page) == ["None"] and len(reached) == 7
    page.context.set_offline(False)

    ada.saved().page.get_by_role("button", name="Finish").tap()
    slow = held_back(page, "questions")
    double_tap(more := page.get_by_role("button", name="Give me more"))
    page.touchscreen.tap(*middle(more))
    slow.pop().continue_()
    ada.sees("#count", "1 of 4")
    assert len(ada.items()) == 2 and not slow and not pressed(page)


def test_a_slow_return_opens_one_page_and_keys_answer_only_what_is_in_sight(browser, site):
    link = BrowserReviewer(browser, site).join("Ed", 4).page.locator("#link").input_value()
    ada = BrowserReviewer(browser, site, viewport={"width": 900, "height": 600})
    page = ada.page
    page.goto(site.url)
    slow = held_back(page, "session")
    page.get_by_label("Been here before?").fill(link)
    page.get_by_role("button", name="Return to my answers").dblclick()
    page.get_by_label("Been here before?").press("Enter")
    slow.pop().continue_()
    options = [options for _, options in ada.items()]
    assert not slow

    page.locator(".options button").first.click()
    page.mouse.wheel(0, 5000)
    expect(page.locator(".item").first).not_to_be_in_viewport()
    expect(page.locator("#personal")).to_be_in_viewport(ratio=1)
    for key in ("Space", "2"):
        page.keyboard.press(key)
    assert pressed(page) == [options[0][0]]
    expect(page.locator(".current")).to_be_in_viewport(ratio=0.9)
    page.keyboard.press("3")
    assert pressed(page) == [options[0][0], options[3][2]]
    ada.saved().sees("#count", "2 of 4")


def test_a_failed_first_request_can_be_tried_again(browser, site):
    personal = BrowserReviewer(browser, site).join("Flo", 4).page.locator("#link").input_value()
    owners = f"{site.url}owner#owner={site.tokens['owner']}"
    for link, shown in ((site.url, "#join"), (personal, "#work"), (owners, "#export")):
        page = BrowserReviewer(browser, site).page
        page.route("**/api/**", lambda route: route.abort(), times=2)
        page.goto(link)
        page.get_by_role("button", name="Try again").wait_for()
        page.reload()
        page.get_by_role("button", name="Try again").click()
        page.wait_for_selector(shown)
        expect(page.locator("#retry")).to_be_hidden()


def test_the_latest_answer_wins_and_unsent_ones_are_named(browser, folder):
    with served(f"data={folder}", "task=coma") as site:
        first, second = BrowserReviewer(browser, site), BrowserReviewer(browser, site)
        first.page.add_init_script("const now = Date.now; Date.now = () => now() + 3600000")  # its clock is wrong
        first.join("Ada", 4)
        options = first.items()[0][1]
        second.page.goto(first.page.locator("#link").input_value())
        second.sees("#count", "0 of 4")
        first.page.context.set_offline(True)
        first.page.keyboard.press("1")
        first.page.keyboard.press("1")
        first.page.get_by_role("button", name="Finish").click()
        first.sees("#unsent", "not reached the server yet: 2")
        expect(first.page.get_by_text("You can close this page")).to_be_hidden()

        second.items()
        second.page.keyboard.press("2")
        second.saved()
        first.page.context.set_offline(False)
        first.saved()
        expect(first.page.get_by_text("You can close this page")).to_be_visible()
        first.page.go_back()
        first.sees(".changed:visible", options[0])
        second.page.reload()
        second.sees("#count", "2 of 4")
        assert pressed(first.page) == pressed(second.page) == [options[1], first.items()[1][1][0]]


def test_stray_input_answers_nothing_unseen_and_a_change_can_be_undone(browser, folder):
    with served(f"data={folder}") as site:
        ada = BrowserReviewer(browser, site, **PHONE).join("Ada", 12)
        page, options = ada.page, ada.items()[0][1]
        page.locator(".options button").nth(0).tap()
        expect(page.locator(".changed:visible")).to_have_count(0)
        for stray, said in ((1, "Changed"), (0, "Cleared")):
            page.locator(".options button").nth(stray).tap()
            ada.sees(".changed:visible", f"{said}. It was: {options[0]}")
            page.get_by_role("button", name="Undo").tap() if stray else page.keyboard.press("u")
            assert pressed(page) == [options[0]]

        with no_time_passing(page):
            page.evaluate("document.querySelector('#next').click()")
            page.touchscreen.tap(*middle(page.locator(".options button").first))
            page.keyboard.press("1")
        ada.items()
        ada.sees("#task", "Fill the blank")
        assert not pressed(page)

        page.go_back()
        ada.sees("#task", "Cause or effect")
        page.go_forward()
        ada.sees("#task", "Fill the blank")
        ada.saved().sees("#count", "1 of 12")


def test_right_to_left_text_on_a_narrow_phone(browser, folder):
    arabic = {
        "meaning": "قارب صغير للصيد.",
        "question": "اشترى جارنا قاربا، لماذا؟",
        "choices": [f"خيار {n}." for n in "أبجد"],
    }
    folder.write("COMA.jsonl", [folder.rows("COMA.jsonl")[0] | arabic])
    with served(f"data={folder}", "task=coma") as site:
        page = BrowserReviewer(browser, site, **PHONE).join("ليلى", 1).page
        directions = "nodes => nodes.map(node => getComputedStyle(node).direction)"
        assert page.locator(".sense, .question, .options button").evaluate_all(directions) == ["rtl"] * 6
        assert page.locator(".escapes button").evaluate_all(directions) == ["ltr"] * 2
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]


def test_the_owners_page_shows_what_the_server_has(browser, folder):
    gold = gold_of(folder)
    with served(f"data={folder}", "task=coma") as site:
        ada = BrowserReviewer(browser, site).join("Ada", 2)
        asked = {question for question, _ in ada.items()}
        ada.answer_all(gold)
        owner = owner_of(browser, site)
        page = owner.page
        owner.sees("#overview", "no item has answers from two reviewers")

        page.context.set_offline(True)
        page.get_by_label("Count the answers of Ada").click()
        owner.sees("#problem", "cannot be reached")
        expect(page.get_by_label("Count the answers of Ada")).to_be_checked()
        page.context.set_offline(False)

        page.get_by_label("Majority").check()
        page.get_by_role("button", name="Export").click()
        owner.sees("#exported", "task.subtasks=[coma]")
        expect(page.locator("#stale")).to_have_count(0)

        page.get_by_label("Share of new questions").fill("100")
        page.get_by_role("button", name="Ask for overlap").click()
        owner.sees("#overlapping", "from now on")
        bo = BrowserReviewer(browser, site).join("Bo", 2)
        assert {question for question, _ in bo.items()} == asked
        bo.answer_all(lambda question, options: "None")
        page.get_by_role("button", name="Refresh").click()
        owner.sees("#stale", "stale")
        expect(page.get_by_label("Majority")).to_be_checked()
        expect(page.get_by_text("no item has answers from two")).to_have_count(0)
        port = site.port
    with served(f"data={folder}", "task=coma") as again:
        assert again.port == port
