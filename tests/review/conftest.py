"""A small benchmark folder, and the real application on it without a socket."""

import json

import pytest

from harness.results.reviews import ANSWERS
from harness.review.assignments import Assignments
from harness.review.benchmark import load_benchmark
from harness.review.site import Access, create_site, kept_token
from harness.tasks.newterm.answers import Store
from tests.browser import chromium
from tests.newterm_files import sample_rows, write_rows
from tests.reviewing import ApiReviewer, gold_of


class Folder:
    def __init__(self, path, each):
        self.path = path
        for task in ("COMA", "COST", "CSJ"):
            rows = sample_rows(task)
            self.write(f"{task}.jsonl", rows[: each // 2] + rows[-each // 2 :])

    def __str__(self):
        return str(self.path)

    def rows(self, name):
        return [json.loads(line) for line in (self.path / name).read_bytes().splitlines()]

    def write(self, name, rows):
        write_rows(self.path / name, rows)

    def change(self, name, line, **fields):
        rows = self.rows(name)
        rows[line] |= fields
        self.write(name, rows)

    def contents(self):
        return {path.name: path.read_bytes() for path in self.path.iterdir()}


class Application:
    def __init__(self, data):
        self.benchmark, self.gold = load_benchmark(str(data)), gold_of(data)
        self.benchmark.place.mkdir(parents=True, exist_ok=True)
        self.store = Store(self.benchmark.place / ANSWERS)
        assignments = Assignments(
            store=self.store, questions={e.question.key: e.question for e in self.benchmark.entries}
        )
        access = Access(owner=kept_token(self.benchmark.place, "owner"), joining=None, url="http://localhost/")
        self.owner = access.owner.value
        self.client = create_site(assignments, lambda: load_benchmark(str(data)), access, seed=0).test_client()

    def send(self, method, path, secret="", body=None, **headers):
        response = self.client.open(
            path, method=method, json=body, headers={"Authorization": f"Bearer {secret}", **headers}
        )
        return response.status_code, response.json

    def join(self, name, count=1000):
        return ApiReviewer(self.send, name, count)


@pytest.fixture
def make_folder(tmp_path):
    return lambda name, each=4: Folder(tmp_path / name, each)


@pytest.fixture
def folder(make_folder):
    """Four items of each task."""
    return make_folder("terms")


@pytest.fixture
def application():
    opened = []

    def start(data):
        opened.append(Application(data))
        return opened[-1]

    yield start
    for one in opened:
        one.store.close()


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(autouse=True)
def closed_pages(request):
    """A page that is left open goes on sending its answers, which slows the tests after it."""
    opened = request.getfixturevalue("browser") if "browser" in request.fixturenames else None
    yield
    for context in opened.contexts if opened else ():
        context.close()
