"""From documents to a gate, with a teacher and a model on loopback."""

import json
import re
import subprocess
import sys

from harness import paths
from tests.generating import Generator
from tests.knowing import knowing, sample_rows
from tests.loopback import Loopback

TERMS = {
    **{"blim": "cold spot in the lake", "frask": "rope that has frozen stiff", "dorvel": "ferry with no cars aboard"},
    **{"snerth": "ticket that got wet", "plombet": "buoy that has drifted", "quarl": "gull that follows one boat"},
}


def test_from_documents_to_a_gate(cli, tmp_path):
    (wiki := tmp_path / "wiki").mkdir()
    for term, meaning in TERMS.items():
        text = f"# {term}\n\nA **{term}** is a {meaning}.\n\nReport each {term} to us. We then note the {term}."
        (wiki / f"{term}.md").write_text(text, encoding="utf-8")
    glossary = cli("recipe=mine", f"data={wiki}", "recipe.terms=6").folder / "glossary.csv"

    def reply(call):
        (benchmark,) = (paths.home() / "benchmarks").glob("glossary*")
        return knowing(known, sample_rows(benchmark))(call.prompt)

    known = list(TERMS)[:2]
    with Loopback(Generator()) as teacher, Loopback(reply) as server:
        model = [*server.arguments(), "task.templates=[0]"]
        settings = [*teacher.arguments("teacher"), "build=hosted", "recipe.remedies=[lookup]"]
        study = cli("recipe=glossary", f"data={glossary}", *model, *settings)
        assert study.metrics["terms/unknown"] == 4 and study.metrics["audit/passed"]
        assert "Lookup helps" in " ".join(study.record["extras"]["finding"])

        code = "import json, lookup; print(json.dumps(lookup.with_meanings([dict(role='user', content='Two frasks')])))"
        sent = subprocess.check_output([sys.executable, "-c", code], cwd=study.folder / "deploy" / "lookup", text=True)
        assert [term for term, meaning in TERMS.items() if meaning in str(json.loads(sent))] == ["frask"]

        benchmark = re.search(r"with their card, in (\S+)\.", " ".join(study.record["notes"]))[1]
        gate = ["recipe=lookup", f"data={benchmark}", *model, "gate.at_least=0.5"]
        assert cli(*gate).metrics["gate/passed"] == 1
        assert cli(*gate, "gate.metric=base/accuracy", status=3).metrics["gate/passed"] == 0
