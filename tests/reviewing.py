"""The review site in a process of its own, and scripted reviewers with and without a browser."""

import http.client
import json
import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from harness.review.benchmark import load_benchmark

PATIENCE_MS = 60_000


class Site:
    """`python -m harness recipe=review`. After `stop`, `output` is all that it printed."""

    def __init__(self, *arguments):
        given = {str(argument).partition("=")[0] for argument in arguments}
        defaults = [f"{key}={value}" for key, value in (("recipe.port", 0), ("tracking", "false")) if key not in given]
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115 (closed by stop)
        self.process = subprocess.Popen(
            [sys.executable, "-m", "harness", "recipe=review", *map(str, arguments), *defaults],
            stdout=subprocess.PIPE,
            stderr=self._errors,
            encoding="utf-8",
            env={**os.environ, "PYTHONUTF8": "1"},
        )
        self.output = ""
        while "Ctrl-C stops" not in self.output:
            line = self.process.stdout.readline()
            assert line, f"The site did not start (status {self.stop()}):\n{self.output}"
            self.output += line
        self.url = re.search(r"Reviewers: (\S+)", self.output)[1]
        self.port = int(re.search(r"(?:port |:)(\d+)\b", self.output.partition("answers are kept")[2])[1])
        files = map(Path, re.findall(r"its token is in (.+)\)", self.output))
        self.tokens = {file.name: file.read_text().strip() for file in files}

    def stop(self, how=signal.SIGINT):
        """Returns the exit status."""
        if not self._errors.closed:
            self.process.send_signal(how)
            self.output += self.process.communicate(timeout=120)[0]
            with self._errors:
                self._errors.seek(0)
                self.output += self._errors.read()
        return self.process.returncode


@contextmanager
def served(*arguments):
    site = Site(*arguments)
    try:
        yield site
    finally:
        status = site.stop()
    assert status == 0 and "Traceback" not in site.output, site.output


def send(port, method, path, secret="", body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    try:
        headers |= {"Authorization": f"Bearer {secret}", "Content-Type": "application/json"}
        connection.request(method, path, json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())
    finally:
        connection.close()


def gold_of(data):
    """A function from a question and its options, as shown, to the right option."""
    entries = load_benchmark(str(data)).entries
    golds = {(entry.question.text, frozenset(entry.options)): entry.gold for entry in entries}
    return lambda question, options: golds[question, frozenset(options)]


class BrowserReviewer:
    """Someone with a browser of their own. `problems` gathers script errors and requests to other hosts.

    `asked` gathers the page's questions, which get a yes as long as the reviewer `agrees`.
    """

    def __init__(self, browser, site, context=None, **device):
        self.site, self.problems, self.asked, self.agrees = site, [], [], True
        self.page = (context or browser.new_context(**device)).new_page()
        self.page.set_default_timeout(PATIENCE_MS)
        self.page.on("dialog", self._answer)
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on("request", lambda sent: sent.url.startswith(site.url) or self.problems.append(sent.url))

    def _answer(self, dialog):
        self.asked.append(dialog.message)
        dialog.accept() if self.agrees else dialog.dismiss()

    def in_new_tab(self):
        return BrowserReviewer(None, self.site, self.page.context)

    def join(self, name, count):
        """A count above the number of items asks for all."""
        access = self.site.tokens.get("access")
        self.page.goto(self.site.url + (f"#access={access}" if access else ""))
        self.page.get_by_label("Your name").fill(name)
        field = self.page.get_by_label("Number of questions")
        field.fill(str(min(count, int(field.get_attribute("max")))))
        self.page.get_by_role("button", name="Start").click()
        self.items()
        return self

    def items(self):
        """The question and options of each item on this page, once it takes input."""
        self.page.wait_for_selector("body:not(:has(.cover.whole)) #work")
        return self.page.locator(".item").evaluate_all(
            """items => items.map(item => [
                item.querySelector(".question .original").textContent,
                [...item.querySelectorAll(".options .original")].map(option => option.textContent),
            ])"""
        )

    def answer_all(self, decide):
        """By keyboard, from this page on. `decide(question, options)` gives an option, "None", "Other" or None."""
        while items := self.items():
            for question, options in items:
                answer = decide(question, options)
                if answer in options:
                    keys = [str(options.index(answer) + 1)]
                else:
                    keys = {"None": ["n"], "Other": ["o", "ArrowDown"], None: ["ArrowDown"]}[answer]
                for key in keys:
                    self.page.keyboard.press(key)
            self.page.keyboard.press("Enter")
        return self.saved()

    def saved(self):
        self.sees("#saving", "All saved")
        assert not self.problems
        return self

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text, timeout=PATIENCE_MS)


class ApiReviewer:
    """Makes the page's requests without a browser. `send(method, path, secret, body)` returns the status and JSON."""

    def __init__(self, send, name, count, access=""):
        self.send, self.key = send, secrets.token_hex(16)
        status, self.session = send("POST", "/api/reviewers", access, {"name": name, "count": count, "key": self.key})
        assert status == 200, self.session

    @property
    def items(self):
        return [item for page in self.session["pages"] for item in page["items"]]

    def reload(self):
        _, self.session = self.send("GET", "/api/session", self.key)
        return self

    def put(self, item, **answer):
        return self.send("PUT", f"/api/answers/{item['id']}", self.key, answer)[0]

    def answer_all(self, decide):
        """`decide` is as for a BrowserReviewer."""
        for item in self.items:
            options = [option["text"] for option in item["options"]]
            if answer := decide(item["question"]["text"], options):
                assert self.put(item, choice=options.index(answer) if answer in options else answer.lower()) == 200
        return self


def pressed(page):
    return page.locator(".item [aria-pressed=true] .original").all_text_contents()
