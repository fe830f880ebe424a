"""What reviewers and owners do by accident, in Chromium."""

from playwright.sync_api import expect

from tests.reviewing import BrowserReviewer, gold_of, pressed, served

PHONE = {"viewport": {"width": 320, "height": 640}, "has_touch": True, "is_mobile": True}


def owner_of(browser, site):
    owner = BrowserReviewer(browser, site)
    owner.page.goto(f"{site.url}owner#owner={site.tokens['owner']}")
    owner.sees("#overview", "Reviewed")
    return owner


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

        page.clock.install()
        page.clock.pause_at(
            page.evaluate("Date.now()") / 1000 + 1
        )  # so that a slow machine is still just after the turn
        page.evaluate("document.querySelector('#next').click()")
        box = page.locator(".options button").first.bounding_box()
        page.touchscreen.tap(box["x"] + 9, box["y"] + 9)
        page.keyboard.press("1")
        page.clock.resume()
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
