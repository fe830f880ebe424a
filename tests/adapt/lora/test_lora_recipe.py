"""recipe=lora from the command line."""

import json

from tests.scripted import Script

QUICK = ("recipe=lora", "task=coma", "data=sample", "task.terms=3", "task.templates=[0]", "prompt.answer=likelihood")


def test_the_quick_form_trains_on_the_bundled_sentences_and_compares(cli, tiny):
    small = ("lora=cpu", "lora.epochs=1", "lora.untaught_terms=3", "forgetting.limit=2")
    done = cli(*QUICK, *small, "model=hf", f"model.name={tiny}")
    metrics, adapter = done.metrics, done.folder / "lora" / "adapter"
    assert (metrics["lora/rows"], metrics["lora/steps"], metrics["lora/sentences/untaught"]) == (36, 5, 6)
    low, value, high = (metrics[f"lora/held_out/difference{end}"] for end in ("_low", "", "_high"))
    assert low < value < high
    assert any("LoRA" in row["b"] for row in done.json("comparison.json"))
    # The evaluation after training is the adapter's, and not the base model's from the store.
    base, adapted = (
        next(cell for cell in done.cells if cell.folder.name.startswith(name)) for name in ("BASE", "LoRA")
    )
    assert str(adapter) in (adapted.folder / "config.yaml").read_text()
    for before, after in zip(base.rows, adapted.rows, strict=True):
        assert before["messages"] == after["messages"]
        assert before["details"]["logprobs"] != after["details"]["logprobs"]
    assert len(json.loads((adapter.parent / "training.json").read_text())["losses"]) == 5
    report = (done.folder / "report.html").read_text()
    assert "LoRA: training loss" in report
    assert "LoRA: loss on held-out sentences" in report


def test_a_model_without_weights_is_refused_before_any_call(cli):
    script = Script(lambda request: "A")
    assert "LoRA needs the weights of a local model" in cli.refused(*QUICK, *script.arguments())
    assert not script.requests
