"""What a report leads with, and finding one's way from there to the samples."""

import csv
from xml.etree import ElementTree

from playwright.sync_api import expect

from tests.browser import opened
from tests.knowing import knowing, needing_meanings, sample_rows
from tests.loopback import Loopback
from tests.results.recordings import compared, question, recorded
from tests.scripted import Script

SAMPLE = ("task=coma", "data=sample", "task.templates=[0]")


def top(locator):
    return locator.bounding_box()["y"]


def test_a_sweep_leads_with_the_gaps_and_a_grid_and_saves_its_plots(cli):
    told, guessing = (
        Script(needing_meanings()),
        Script(lambda request: "ABCD"[len(request.messages[-1]["content"]) % 4]),
    )
    models = (*told.arguments()[:2], f"+model.name={told.name},{guessing.name}")
    sweep = cli("-m", *SAMPLE, *models, "prompt=BASE,GOLD")
    with opened(sweep.folder / "report.html") as page:
        expect(page.locator("h1")).to_contain_text(f"Being told the meaning lifts {told.name} by")
        expect(page.locator("h1")).to_contain_text(f"no clear difference to {guessing.name}")
        grid = page.locator("main section").first
        expect(grid.locator("th")).to_have_text(["", "BASE", "GOLD"])
        expect(grid.locator("tr", has_text=told.name).locator("td").last).to_contain_text("100.0")
        figures = page.locator("figcaption").all_text_contents()
    saved = [ElementTree.parse(path).getroot() for path in sorted(sweep.folder.glob("plots/*.svg"))]
    assert [svg.findtext("{*}title") for svg in saved] == figures
    assert len(saved[0].findall(".//{*}circle")) == 4


def test_on_a_phone_long_names_fit_and_the_grid_comes_before_the_notes(cli):
    names = "model.name=meta-llama/Meta-Llama-3.1-8B-Instruct,mistralai/Mistral-Small-3.2-24B-Instruct-2506"
    reply = knowing((), sample_rows())
    with Loopback(lambda call: reply(call.prompt)) as server:
        model, _, address = server.arguments()
        sweep = cli("-m", *SAMPLE, "limit=8", model, names, address, "prompt=BASE,GOLD")
    with opened(sweep.folder / "report.html", viewport={"width": 360, "height": 700}) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator(".scroll").first.evaluate("grid => grid.scrollWidth <= grid.clientWidth")
        assert top(page.locator("table").first) < top(page.get_by_text("tokens in").first)
        files = sorted(path.name for path in sweep.folder.iterdir() if path.suffix in (".csv", ".tex", ".md"))
        assert page.locator("#files a").all_inner_texts() == files
        with page.expect_download() as download:
            page.get_by_role("link", name="newterm.tex").click()
        assert download.value.path().read_bytes() == (sweep.folder / "newterm.tex").read_bytes()
        paper = page.locator("section", has_text="As in the paper").locator("table").first
        expect(paper.locator("th").last).to_have_text("sample Gold COMA")
        expect(paper.locator("td").last).to_have_text("100.00")


def test_a_warning_stands_above_the_finding_and_the_page_can_be_dark(cli, tmp_path):
    (tmp_path / "q.csv").write_text(
        "question,A,B,answer,prediction\n" + "".join(f"q{n},x,y,{'AB'[n % 2]},A\n" for n in range(60))
    )
    run = cli("task=choice", f"data={tmp_path / 'q.csv'}", "model=recorded")
    with opened(run.folder / "report.html", color_scheme="dark") as page:
        assert top(page.get_by_text("Warning: the model gives one label")) < top(page.locator("h1"))
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 25, 32)"


def test_a_term_leads_to_its_samples_and_the_address_keeps_the_filters(cli):
    model = Script(needing_meanings()).arguments()
    run = cli("recipe=glossary", "data=sample", "task.terms=4", "task.templates=[0]", "recipe.remedies=[]", *model)
    with opened(run.folder / "report.html") as page:
        link = page.locator("td a").first
        term = link.text_content()
        page.select_option("#other", label="PLACEBO")
        link.click()
        expect(page.locator("#count")).to_contain_text("BASE, then GOLD")
        page.go_back()
        expect(page.locator("#term")).to_have_value("")
        expect(link).to_be_in_viewport()
        page.go_forward()
        expect(page.locator("#term")).to_have_value(term.casefold())
        expect(page.locator("#samples")).to_be_in_viewport()
        page.select_option("#group", "task: coma")
        page.select_option("#filter", "right")
        expect(page.locator("#count")).to_contain_text(f"{page.locator('.sample').count()} of")
        page.wait_for_url("**filter=right**")
        shown = page.locator(".question").all_text_contents()
        assert shown and all(term[:4].casefold() in text.casefold() for text in shown)
        page.locator(".sample > summary").last.click()
        page.reload()
        expect(page.locator(".question")).to_have_text(shown)
        expect(page.locator(".sample").last.locator(".sides")).to_be_in_viewport()

        with page.expect_download() as download:
            page.click("#download")
        with download.value.path().open(encoding="utf-8-sig") as file:
            line = next(csv.DictReader(file))
        assert line["term"] == term and [option[:3] for option in line["options"].splitlines()][::3] == ["A. ", "D. "]

        page.select_option("#filter", label="only GOLD is right")
        page.select_option("#other", label="PLACEBO")
        expect(page.locator("#filter option:checked")).to_have_text("only PLACEBO is right")
        page.select_option("#other", "")
        expect(page.locator("#unmet")).to_contain_text("is not offered here")
        page.goto(page.url.partition("#")[0] + "#filter=refused")
        expect(page.locator("#unmet")).to_contain_text('The filter "refused" is not offered')


def test_on_a_phone_long_replies_leave_the_question_its_room(cli, tmp_path):
    rows = [question(n) | {"prediction": "A, since " + "the road bends and " * 20} for n in range(30)]
    a, b = (recorded(cli, tmp_path, name, rows) for name in "ab")
    with opened(compared(cli, a, b).folder / "report.html", viewport={"width": 360, "height": 700}) as page:
        assert page.locator(".question").first.bounding_box()["width"] > 300
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.click("#next")
        page.wait_for_url("**page=2")
        page.reload()
        expect(page.locator("#count")).to_contain_text("Page 2 of 2")


def test_runs_without_a_shared_item_are_not_said_to_agree(cli, tmp_path):
    a, b = (recorded(cli, tmp_path, f"from{start}", [question(start + n) for n in range(5)]) for start in (0, 5))
    with opened(compared(cli, a, b).folder / "report.html") as page:
        page.select_option("#other", "1")
        page.select_option("#filter", "the two runs disagree")
        expect(page.locator("#count")).to_contain_text("share no item")
        expect(page.locator("#count")).not_to_contain_text("0 of")


def test_tests_that_are_left_out_are_named_and_a_wording_goes_by_its_words(cli, monkeypatch):
    monkeypatch.setattr("harness.results.compare.differences.MOST_PAIRS_BY_PART", 0)
    arguments = ("task=newterm", "data=sample", "limit=2", *Script(lambda request: "A").arguments())
    runs = [cli(*arguments, f"wording.coma.system=Answer as a {who} would.") for who in ("judge", "child")]
    outcome = compared(cli, *runs)
    assert "only the overall scores are tested" in " ".join(outcome.stdout.split())
    assert outcome.json("comparison.json")[0]["b"] == 'wording="…child would."'
