"""The picture in docs/review.md: the site on the bundled sample, with scripted reviewers.

python -m benchmarks.review_picture [docs/images/review.png]
"""

import base64
import os
import sys
import tempfile

from harness.serial import seeded
from tests.browser import chromium
from tests.reviewing import BrowserReviewer, gold_of, served

HEIGHT = 860


def screen(width, **device):
    return {"viewport": {"width": width, "height": HEIGHT}, **device}


def fallible(name, gold):
    def decide(question, options):
        rng = seeded(name, question)
        return rng.choice(sorted(options)) if rng.random() < 0.15 else gold(question, options)

    return decide


def pages(browser, site):
    gold = gold_of("sample")
    for name in ("Script 1", "Script 2"):
        BrowserReviewer(browser, site).join(name, 999).answer_all(fallible(name, gold))
    owner = BrowserReviewer(browser, site, **screen(600))
    owner.page.goto(f"{site.url}owner#owner={site.tokens['owner']}")
    owner.sees("#overview", "Krippendorff")
    desktop = BrowserReviewer(browser, site, **screen(720)).join("Script 3", 30)
    phone = BrowserReviewer(browser, site, **screen(360, has_touch=True, is_mobile=True)).join("Script 4", 12)
    phone.answer_all(gold).page.get_by_role("button", name="2", exact=True).tap()
    question, options = desktop.items()[0]
    desktop.page.keyboard.press(str(options.index(gold(question, options)) + 1))
    desktop.page.mouse.move(0, 0)
    desktop.saved().page.evaluate("scrollTo(0, 0)")
    return [desktop.page, phone.page, owner.page]


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as os.environ["HARNESS_HOME"],
        served("data=sample") as site,
        chromium() as browser,
    ):
        shots = [base64.b64encode(page.screenshot()).decode() for page in pages(browser, site)]
        style = f"height: {HEIGHT}px; margin: 8px; border: 1px solid #bcc5d1; border-radius: 10px"
        images = "".join(f'<img style="{style}" src="data:image/png;base64,{shot}">' for shot in shots)
        sheet = browser.new_page(**screen(1800))
        sheet.set_content(f'<div style="display: inline-flex">{images}</div>')
        sheet.locator("div").screenshot(path=[*sys.argv[1:], "docs/images/review.png"][0])
