"""Makes one small instance of every format in docs/formats.md, in the working folder. See pin.py."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

from harness import paths
from tests.dialogues import jax, seeker
from tests.generating import QUICK, Generator, glossary
from tests.knowing import knowing, sample_rows
from tests.loopback import Loopback, varied
from tests.releases.interface import hub_folder
from tests.releases.pin import MANIFEST
from tests.releases.replay import adapted_paths, run, write_interface
from tests.reviewing import ApiReviewer, gold_of, send, served
from tests.tiny_models import save_tiny_model, save_tiny_reranker
from tests.web_site import Page, Site

SAMPLE = ["data=sample", "task.templates=[0]"]
TINY = ["model=hf", "model.name=pinned/tiny", "model.device=cpu", "prompt.answer=likelihood"]


def scripts():
    rows = sample_rows()
    knows, provides, seeks = knowing([row["term"] for row in rows[::2]], rows), jax(answers=True), seeker("Which?")
    return {
        "knows": lambda call: knows(call.prompt),
        "guesses": varied,
        "grades": lambda call: "Verdict: " + ("correct" if varied(call) in "AB" else "incorrect"),
        "compares": lambda call: "Same",
        "numbers": lambda call: "correct answer: 1. The first",
        "seeks": lambda call: seeks(call.prompt),
        "provides": lambda call: provides(call.prompt),
        "writes": Generator(),
        "defines": lambda call: '{"meaning": "a thing in the harbour", "passage": 1}',
        "teaches": lambda call: "\n".join(
            f"{number}. {opening} {call.prompt.split(chr(34))[1]} {ending}."
            for number, (opening, ending) in enumerate([("We saw a", "last week"), ("Her old", "is gone now")], 1)
        ),
    }


def commands(server, site):
    def model(name, role="model", protocol="openai"):
        return server.arguments(role, protocol, name)

    coma, knows = ["task=coma", *SAMPLE, "limit=4"], model("knows")
    editing = ["steps=2", "corpus_tokens=96", "max_tokens=3", "retention_limit=2", "embedder=openai:small"]
    remedies = ["recipe=remedies", "task=cost", *SAMPLE, "task.terms=2", *TINY, "forgetting.limit=2"]
    remedies += [*model("teaches", "teacher"), "lora=cpu", "lora.rank=1", "lora.epochs=1", "lora.untaught_terms=2"]
    remedies += ["rome=cpu", "memit=cpu", *(f"{method}.{each}" for method in ("rome", "memit") for each in editing)]
    remedies += ["rag=openai", "rag.reranker=pinned/reranker", "rag.candidates=5", "rag.top=1", "rome.group_size=1"]
    remedies += ["distill.rank=1", "distill.per_sense=2", "distill.embedder=openai:small"]
    web = ["rag=bm25", "rag.source=searxng", f"rag.web.base_url={site.url}", "rag.web.allow_private=[127.0.0.0/8]"]
    clarq = ["task=clarq", "data=inputs/quests.jsonl", "limit=1", *model("seeks"), *model("provides", "provider")]
    build = ["recipe=build", "data=inputs/glossary.txt", *QUICK, *model("writes"), "build.temperature=1"]
    two_terms = ["task=coma", *SAMPLE, "task.terms=2", *knows]
    saved = ["rag=bm25", "rag.source=saved", "rag.path=runs/web/rag/searches.jsonl"]
    return {
        "openai": [*coma, "prompt=FEW_SHOT_GOLD", *knows, "model.prices={input:2,output:8}"],
        "anthropic": [*coma, *model("knows", protocol="anthropic")],
        "whole_numbers": [*coma, *model("guesses"), "model.temperature=1", "model.top_p=1"],
        "local": [*coma, *TINY, "prompt.answer=generate", "model.max_tokens=3", "model.temperature=0"],
        "sweep": ["-m", "task=newterm", *SAMPLE, "limit=4", "prompt=BASE,GOLD", *knows],
        "shards": [*coma, *knows, "shards=2"],
        "compare": ["recipe=compare", "runs=[runs/openai,runs/anthropic,runs/sweep]"],
        "results": ["task=coma", "data=inputs/COMA_some_gold.jsonl", "model=recorded"],
        "graded": ["task=qa", "data=sample", *model("guesses"), "judge=llm", *model("grades", "grader")],
        "to_label": ["recipe=corrected", "runs=[runs/graded]", "recipe.sample=20"],
        "agreement": ["recipe=agreement", "data=sample", "judge=llm", *model("grades", "grader"), "limit=6"],
        "quacer": ["task=quacer", "data=inputs/graph", "limit=4", "task.auto_pivots=2", *model("numbers")],
        "clarq": clarq,
        "build": build,
        "built": ["task=newterm", "data=runs/build", "task.templates=[0]", *model("guesses")],
        "audit": ["recipe=audit", "data=runs/build"],
        "remedies": remedies,
        "adapter": ["task=cost", *SAMPLE, "limit=2", *TINY, "model.adapter=runs/remedies/lora/adapter"],
        "edits": ["task=cost", *SAMPLE, "limit=2", *TINY, "model.edits=runs/remedies/memit/edits_1.safetensors"],
        "web": ["recipe=rag", *two_terms, *web],
        "saved_searches": ["recipe=rag", *two_terms, *saved],
        "passages": [*two_terms, "prompt=RAG", "prompt.passages=runs/web/rag/passages.jsonl"],
        "glossary": ["recipe=glossary", *SAMPLE, "task.terms=4", *knows, "rag=bm25", "recipe.remedies=[rag]"],
        "lookup": ["recipe=lookup", *two_terms],
        "mine": ["recipe=mine", "data=inputs/wiki", "recipe.terms=2", *model("defines", "teacher")],
        "joined": [*build, "wording@build.prompts=build_joined"],
        "extended": [*build[:1], "data=inputs/longer.txt", *build[2:], "build.extend=runs/build"],
        "own_questions": ["task=qa", "data=inputs/questions.csv", *model("guesses")],
        "epochs": [*coma, *model("guesses"), "model.temperature=0.7", "epochs=2"],
        "suite": ["recipe=suite", "suite=[coma,csj]", *SAMPLE, "limit=3", *knows],
        "sequential": ["recipe=sequential", *coma, *knows, "recipe.a=[prompt=BASE]", "recipe.b=[prompt=GOLD]"],
        "gate": ["task=coma", "data=inputs/COMA_some_gold.jsonl", "model=recorded", "gate.at_least=0.9"],
        "explain": ["task=explain", *SAMPLE, "limit=2", *model("guesses"), *model("compares", "grader")],
        "usage": ["task=usage", "data=inputs/questions.csv", "glossary=inputs/avoid.csv", "model=recorded"],
        "review_export": ["recipe=review_export", "data=reviewed"],
        "reviewed": ["task=newterm", "data=reviewed", "task.templates=[0]", *model("guesses")],
    }


def write_inputs():
    (inputs := Path("inputs")).mkdir()
    glossary(inputs, 4).rename(inputs / "longer.txt")
    glossary(inputs, 3)
    (inputs / "questions.csv").write_text("question,answer\nWhich row?,A\nWhich gate?,B\nWhich bay?,C\n")
    (inputs / "avoid.csv").write_text("term,meaning,avoid\nbay,a place to park,C\n")
    (inputs / "wiki").mkdir()
    for term in ("blim", "frask"):
        page = f"# {term}\n\nA **{term}** is a cold spot.\n\nReport each {term} to us. We then note the {term}."
        (inputs / "wiki" / f"{term}.md").write_text(page)
    shutil.copy(paths.DATA / "samples" / "clarq" / "en.jsonl", inputs / "quests.jsonl")
    shutil.copytree(paths.DATA / "samples" / "quacer", inputs / "graph")
    results = (json.dumps(row | {"prompt_id": 0, "response": "A"}) + "\n" for row in sample_rows()[:5])
    (inputs / "COMA_some_gold.jsonl").write_text("".join(results), encoding="utf-8")
    hub = Path(os.environ["HF_HUB_CACHE"])
    save_tiny_model(hub_folder(hub, "pinned/tiny"), hidden_size=8, intermediate_size=16, num_hidden_layers=3)
    save_tiny_reranker(hub_folder(hub, "pinned/reranker"))


def review():
    """Two reviewers answer a copy of the built benchmark, and one of them rejects an item."""
    shutil.copytree("runs/build/benchmark", "reviewed")
    gold, rejected = gold_of("reviewed"), sample_rows(Path("reviewed"))[0]["question"]
    with served("data=reviewed", "out=runs/review") as site:
        ApiReviewer(partial(send, site.port), "First", 99).answer_all(gold)
        second = ApiReviewer(partial(send, site.port), "Second", 99)
        second.answer_all(lambda question, options: "None" if question == rejected else gold(question, options))
    shutil.rmtree("home/review_tokens")
    return second.key


def unread_batch():
    """The provider takes a batch and then refuses the key, so the order stays in the store."""

    def script(call):
        server.keys = set()
        return varied(call)

    with Loopback(script) as server:
        arguments = ["task=coma", *SAMPLE, "limit=3", "model.batch=true"]
        run([*arguments, *server.arguments(name="batched")], "unfinished/batch")
    return {"arguments": arguments, "batches": server.batches, "files": server.files}


if __name__ == "__main__":
    write_inputs()
    by_name, printed = scripts(), {}
    pages = {"/page": Page("<p>A drowsel is a short sleep after a meal.</p>")}
    with (
        Loopback(lambda call: by_name[call.body["model"]](call)) as server,
        Site(pages, lambda query: [("/page", "A snippet.")]) as site,
    ):
        os.environ |= (environment := {"OPENAI_BASE_URL": f"{site.url}/v1"})
        for name, arguments in (listed := commands(server, site)).items():
            if name == "review_export":
                reviewer = review()
            printed[name] = run(arguments, f"runs/{name}")
    run(["recipe=export_store", "runs=[runs/openai,runs/whole_numbers]", "archive=replies.jsonl.gz"], "runs/export")
    manifest = {"environment": environment, "commands": listed, "printed": printed}
    Path(MANIFEST).write_text(json.dumps(manifest | {"reviewer": reviewer, "batch": unread_batch()}, indent=1))
    del os.environ["OPENAI_BASE_URL"]
    write_interface(adapted=adapted_paths())
