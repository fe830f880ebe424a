"""recipe=lora, rome, memit, rag and remedies: adapt, evaluate before and after, and compare item by item."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

from harness.adapt.forgetting import Forgetting, Forgotten
from harness.adapt.present import present_study
from harness.adapt.remedy import Lesson, Question, Remedy, Treatment
from harness.adapt.standings import BASE, GOLD, PLACEBO, Arm, Standings
from harness.adapt.treating import evaluate_arm
from harness.data.glossary import Sense
from harness.errors import UserError
from harness.instantiate import instantiate
from harness.parts import require
from harness.prompts.templated import TemplatedPrompt
from harness.records import Config, Run
from harness.runs.assembly import Parts, assemble, build_part
from harness.runs.evaluation import load
from harness.tasks.newterm.items import term_key
from harness.tasks.newterm.task import NewTerm

LEAST_SCORED = 0.95  # of a reference run's rows


def study(run: Run, remedies: list[str]) -> None:
    present_study(run, Study(run, remedies).conduct())


class Study:
    def __init__(self, run: Run, names: Sequence[str]) -> None:
        """Checks all that can be checked without the items. `names` are config groups."""
        self._run, parts = run, assemble(run.config)
        require(
            isinstance(parts.task, NewTerm) and not parts.recorded,
            "A remedy needs a model to ask, and terms to teach it: task=newterm, coma, cost or csj.",
        )
        require(
            isinstance(parts.prompt, TemplatedPrompt) and parts.prompt.name in (BASE, "FEW_SHOT"),
            "This recipe runs BASE, PLACEBO and GOLD itself. Leave out prompt=, or use prompt=FEW_SHOT.",
        )
        require(run.config["prompt"]["meaning"] == "none", "This recipe sets prompt.meaning itself. Leave it out.")
        self._remedies, obstacles = _usable(run.config, names, parts)
        run.notes += obstacles
        self._forgetting: Forgetting = instantiate(run.config["forgetting"], "forgetting", {"run": run})

    def conduct(self) -> Standings:
        """The arms come as BASE, PLACEBO, each remedy after its controls, and GOLD."""
        lesson = _lesson(self._run)
        for remedy in self._remedies:
            remedy.check(lesson)
        base, placebo, gold = (_reference(self._run, name) for name in (BASE, PLACEBO, GOLD))
        arms = [base, placebo]
        for remedy in self._remedies:
            with self._going_on_without(remedy.name):
                arms += self._tried(remedy, lesson)
        return Standings([*arms, gold])

    def _tried(self, remedy: Remedy, lesson: Lesson) -> list[Arm]:
        run, outcome, forgotten = self._run, remedy.adapt(lesson), Forgotten()
        controls = [Arm(name, evaluate_arm(run, name, [control])) for name, control in outcome.controls.items()]
        treated = evaluate_arm(run, remedy.name, outcome.treatments)
        if (first := outcome.treatments[0]).model:
            with self._going_on_without(f"Measuring what {remedy.name} forgets"):
                forgotten = self._forgetting.after(remedy.name, first)
            if len(outcome.treatments) > 1:
                run.notes.append(f"{remedy.name}: forgetting is that of the first of {len(outcome.treatments)} groups.")
        return [*controls, Arm(remedy.name, treated, outcome.seconds, list(outcome.controls), forgotten)]

    @contextmanager
    def _going_on_without(self, step: str) -> Iterator[None]:
        """The hours that the other steps took are not lost with this one."""
        try:
            yield
        except UserError as error:
            self._run.fall_short(f"{step} failed: {error}")


def _usable(config: Config, names: Sequence[str], parts: Parts) -> tuple[list[Remedy], list[str]]:
    """Those that the model can take, and why it cannot take the others."""
    usable, obstacles = [], []
    for name in dict.fromkeys(names):
        require(isinstance(config.get(name), dict), f"recipe.remedies: this recipe has no remedy named {name}.")
        remedy: Remedy = build_part(config, name, Remedy, {"seed": config["seed"]})
        if obstacle := remedy.obstacle(parts.models["model"].model):
            obstacles.append(f"{remedy.name} is left out. {obstacle}")
        else:
            usable.append(remedy)
    require(usable, "\n".join(obstacles) or "recipe.remedies names no remedy.")
    return usable, obstacles


def _lesson(run: Run) -> Lesson:
    parts = assemble(run.config)
    task = cast(NewTerm, parts.task)
    items = load(run, parts).items
    run.measures = []  # it has no rows of its own
    del run.axes["prompt"]
    questions = list(
        dict.fromkeys(Question(item.fields["term"], item.question, item.kind, item.fields["meaning"]) for item in items)
    )
    glossary = task.glossary()
    listed = {(sense.term, sense.meaning) for sense in glossary}
    glossary += [
        Sense(*sense) for sense in dict.fromkeys((q.term, q.meaning) for q in questions) if sense not in listed
    ]
    asked = {item.cluster for item in items}
    everything = task.terms is None and task.limit is None
    senses = [sense for sense in glossary if everything or term_key(sense.term) in asked]
    run.metrics["terms"] = len(asked)
    return Lesson(run=run, senses=senses, glossary=glossary, questions=questions)


def _reference(run: Run, name: str) -> Arm:
    own = run.config["prompt"]["name"]
    prompt = {} if name == BASE else {"meaning": name.lower(), "name": name if own == BASE else f"{own}_{name}"}
    arm = Arm(name, evaluate_arm(run, name, [Treatment(prompt=prompt)]))
    # Without these three nothing can be judged, so no time is spent on adapting.
    scored = arm.run.metrics.get("n", 0)
    require(scored and scored >= LEAST_SCORED * len(arm.run.rows), f"{name} is {arm.run.state}: {arm.run.problem}")
    return arm
