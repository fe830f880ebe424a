"""The pages in Chromium."""

import signal

from tests.reviewing import BrowserReviewer, Site, gold_of, pressed, served

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
MARKUP = "<img src=x onerror=alert(1)> {{ 7*7 }}"


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]


def test_two_reviewers_and_the_owner(browser, folder):
    for line in range(4):
        folder.change("COMA.jsonl", line, meaning=MARKUP + "long" * 30)
    gold = gold_of(folder)
    with served(f"data={folder}") as site:
        ada = BrowserReviewer(browser, site).join("Ada", 12).answer_all(gold)
        ada.sees("#outcome", "12 of 12")
        assert ada.page.locator("progress").evaluate("bar => bar.position") == 1
        link = ada.page.locator("#link").input_value()

        bo = BrowserReviewer(browser, site, **PHONE).join(MARKUP, 3)
        [(disputed, options)] = bo.items()
        bo.sees(".sense", MARKUP)
        bo.page.get_by_role("button", name="Other").tap()
        for option in options[:2]:
            bo.page.get_by_label(option).tap()
        bo.page.get_by_label("Comment").press_sequentially("no 1 <b>")
        assert fits(bo.page) and not bo.page.locator("img").count()
        bo.saved().page.get_by_role("button", name="Next page").tap()
        bo.answer_all(gold).page.get_by_role("button", name="Give me more").tap()
        bo.sees("#count", "3 of 12")

        elsewhere = BrowserReviewer(browser, site)
        page = elsewhere.page
        page.goto(site.url)
        page.get_by_label("Your name").fill("Ada")
        page.keyboard.press("Enter")
        elsewhere.sees("#problem", "That name is taken")
        page.goto(link)
        elsewhere.sees("#count", "12 of 12")
        assert "#" not in page.url and not page.context.cookies()
        page.get_by_role("button", name="2", exact=True).click()
        golds = [gold(*item) for item in elsewhere.items()]
        assert pressed(page) == golds
        cleared = elsewhere.items()[0][0]
        page.keyboard.press("Backspace")
        elsewhere.saved().page.reload()
        elsewhere.sees("#count", "11 of 12")
        assert elsewhere.items()[0][0] == cleared and pressed(page) == golds[1:]
        page.keyboard.press(str(elsewhere.items()[0][1].index(golds[0]) + 1))
        elsewhere.saved()

        page.goto(f"{site.url}owner")
        page.get_by_label("Owner's token").fill(link)
        page.keyboard.press("Enter")
        elsewhere.sees("#problem", "needs the owner's token")

        owner = BrowserReviewer(browser, site, **PHONE)
        owner.page.goto(f"{site.url}owner#owner={site.tokens['owner']}")
        owner.sees("h1:visible", "Reviewed: 12 of 12 items. Disputed: 1.")
        for text in (disputed, MARKUP, " | ".join(sorted(options[:2])), "no 1 <b>"):
            owner.sees(".disputed", text)
        assert fits(owner.page) and not owner.page.locator("img").count()
        owner.page.get_by_role("button", name="Export").tap()
        owner.sees("#exported", "hold 11 of 12 items")
        assert folder.rows("COMA_clean.jsonl") == [r for r in folder.rows("COMA.jsonl") if r["question"] != disputed]
        owner.page.get_by_role("button", name="New link").last.tap()
        owner.sees("#issued", MARKUP)
        owner.page.get_by_label("Count the answers of <img").tap()
        owner.sees("h1:visible", "Disputed: 0.")
        assert not owner.problems


def test_answers_given_during_an_outage_are_saved_after_it(browser, folder):
    site = Site(f"data={folder}")
    try:
        ada = BrowserReviewer(browser, site).join("Ada", 12)
    finally:
        site.stop(signal.SIGKILL)
    for key in ("2", "n", "o", "1", "3"):
        ada.page.keyboard.press(key)
    ada.sees("#saving", "3 not saved yet")
    expected, context = [ada.items()[0][1][1], "None", "Other"], ada.page.context
    link = ada.page.locator("#link").input_value()
    ada.page.close()
    with served(f"data={folder}", f"recipe.port={site.port}") as site:
        ada.page = context.new_page()
        ada.page.goto(site.url)
        ada.saved()
        elsewhere = BrowserReviewer(browser, site)
        elsewhere.page.goto(site.url)
        elsewhere.page.get_by_label("Been here before?").fill(link)
        elsewhere.page.keyboard.press("Enter")
        elsewhere.sees("#count", "3 of 12")
        assert pressed(elsewhere.page) == expected and elsewhere.page.locator(":checked").count() == 2
