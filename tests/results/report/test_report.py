import csv

from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from harness.records import Measure, Reply
from harness.results.report.plots import Line, Plot
from harness.stats.intervals import Estimate
from tests.browser import opened
from tests.loopback import Loopback
from tests.results.recordings import compared, question, recorded
from tests.scripted import Script

MARKUP = '</script><img src=x onerror="document.title=1"><b>bold</b> <!-- {{ 7 * 7 }} naïve 新词 🦉'


def counted(page, text):
    expect(page.locator("#count")).to_contain_text(text)


def first_sample(page):
    page.locator(".sample > summary").first.click()
    return page.locator(".sides").first


def test_a_runs_page_leads_with_its_finding_and_filters_its_samples(cli, tmp_path):
    rows = [question(n, right=n % 3 > 0, side="odd" if n % 2 else "even") for n in range(600)]
    rows[599]["prediction"] = MARKUP
    run = recorded(cli, tmp_path, "run", rows, "task.breakdowns=[side]")
    with opened(run.folder / "report.html") as page:
        expect(page.locator("h1")).to_contain_text("scores 66.5% accuracy")
        expect(page.locator("figure", has_text="By side").locator("circle")).to_have_count(2)
        counted(page, "600 of 600 samples. Page 1 of 30")
        page.click("#next")
        expect(page.locator(".question").first).to_have_text("Which way is town 20?")
        page.select_option("#filter", "wrong")
        counted(page, "200 of 600")
        page.select_option("#group", "side: even")
        counted(page, "100 of 600")
        page.select_option("#group", "")
        page.select_option("#filter", "unparsed")
        counted(page, "1 of 600")
        page.select_option("#filter", "all")
        for needle, hits in (("TOWN 59", 11), ("status", 0), ('onerror="document', 1), ("新词", 1)):
            page.fill("#search", needle)
            expect(page.locator(".sample")).to_have_count(hits)
        assert first_sample(page).locator(".own .verbatim").text_content() == MARKUP
        assert page.locator("img").count() == 0 and page.title() != "1"


def test_a_comparison_shows_where_two_runs_disagree_and_saves_safe_cells(cli, tmp_path):
    a = recorded(cli, tmp_path, "a", [question(n, right=n < 20) for n in range(40)])
    rows = [question(n, right=n < 30) for n in reversed(range(36))]
    rows[-1]["prediction"] = "=HYPERLINK(1)"
    with opened(compared(cli, a, recorded(cli, tmp_path, "b", rows)).folder / "report.html") as page:
        expect(page.locator("figure", has_text="Differences in accuracy").locator(".bar")).to_have_count(1)
        page.select_option("#filter", "the two runs disagree")
        counted(page, "11 of 40")
        page.select_option("#filter", "only a is right")
        counted(page, "1 of 40")
        expect(first_sample(page).locator(".own .verbatim")).to_have_text(["A", "=HYPERLINK(1)"])
        with page.expect_download() as download:
            page.click("#download")
        with download.value.path().open(encoding="utf-8-sig") as file:
            assert [row["reply"] for row in csv.DictReader(file)] == ["A", "'=HYPERLINK(1)"]


def test_a_sweeps_page_has_the_gap_the_cost_and_the_exact_messages(cli):
    with Loopback(lambda call: "A") as server:
        prices = ("model.prices.input=1000", "model.prices.output=1000")
        sweep = cli("-m", "task=coma", "data=sample", "limit=4", "prompt=GOLD,BASE", *server.arguments(), *prices)
    with opened(sweep.folder / "report.html", viewport={"width": 390, "height": 800}) as page:
        expect(page.locator("figure", has_text="The gap from BASE").locator(".ring")).to_have_count(1)
        expect(page.locator("section", has_text="Tokens and cost").locator("th")).to_contain_text(["cost", "spent"])
        shown = first_sample(page).locator(".verbatim").all_text_contents()
        sent = [cell.rows[0] for cell in reversed(sweep.cells)]
        texts = ((*(m["content"] for m in row["messages"]), row["reply"], "loopback") for row in sent)
        assert shown == [text for own in texts for text in own]
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_dialogue_shows_as_a_conversation_with_its_lists(cli, published):
    transcripts = published("clarq/results/l2l_GPT-4o_seeker_vs_GPT-4o_provider.Comp.En.json")
    run = cli("task=clarq", "model=recorded", f"data={transcripts}", "limit=3")
    details = run.rows[0]["details"]
    with opened(run.folder / "report.html") as page:
        sample = first_sample(page)
        turns = sample.locator(".message:visible .verbatim").all_text_contents()
        assert turns == [turn["content"] for turn in details["transcript"]]
        expect(sample.locator("h4")).to_contain_text(["facts obtained"])


def test_an_impossible_option_does_not_break_the_page(cli):
    model = Script(lambda request: Reply(logprobs=(-1.0, float("-inf"), -2.0, -3.0)))
    run = cli("task=coma", "data=sample", "limit=1", "prompt.answer=letter", *model.arguments())
    with opened(run.folder / "report.html") as page:
        expect(first_sample(page)).to_contain_text("B: -Infinity")


@given(st.lists(st.integers(-(10**6), 10**6), min_size=3, max_size=3), st.integers(0, 9))
def test_a_plots_scale_holds_whatever_is_drawn(ends, decimals):
    low, value, high = sorted(end / 10**decimals for end in ends)
    plot = Plot("", Measure("length", None), [Line("", Estimate(value, low, high))], signed=True)
    assert 2 <= len(plot.scale) <= 7 and 0 in plot.scale
    assert all(0 <= float(plot.x(end).rstrip("%")) <= 100 for end in (low, high))


def test_a_page_that_cannot_hold_every_sample_says_so(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("harness.results.report.page.MOST_BYTES", 100)
    run = recorded(cli, tmp_path, "run", [question(n) for n in range(300)])
    with opened(run.folder / "report.html") as page:
        counted(page, "room for the first 250 only")
