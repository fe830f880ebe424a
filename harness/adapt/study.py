"""recipe=lora, rome, memit, rag and remedies: adapt, evaluate before and after, and compare item by item."""

from collections.abc import Sequence
from dataclasses import replace

from harness.adapt.forgetting import Forgetting
from harness.adapt.remedy import Lesson, Question, Remedy, Treatment
from harness.adapt.standings import BASE, GOLD, PLACEBO, Arm, Standings
from harness.adapt.treating import evaluate_arm
from harness.adapt.verdict import present_study
from harness.assembly import Parts, assemble, build_part
from harness.data.glossary import Sense
from harness.errors import UserError
from harness.evaluation import load
from harness.instantiate import instantiate
from harness.parts import require
from harness.records import Config, Run, State
from harness.tasks.newterm.items import term_key
from harness.tasks.newterm.task import NewTerm


def study(run: Run, remedies: list[str]) -> None:
    present_study(run, try_remedies(run, remedies))


def try_remedies(run: Run, names: Sequence[str]) -> Standings:
    """`names` are config groups. The arms come as BASE, PLACEBO, each remedy after its controls, and GOLD."""
    parts = assemble(run.config)
    lesson = _lesson(run, parts)
    remedies, obstacles = usable_remedies(run.config, names, parts)
    run.notes += obstacles
    for remedy in remedies:
        remedy.check(lesson)
    forgetting: Forgetting = instantiate(run.config["forgetting"], "forgetting", {"run": run})
    base, placebo, gold = (_reference(run, name) for name in (BASE, PLACEBO, GOLD))
    arms = [base, placebo]
    for remedy in remedies:
        try:
            arms += _tried(remedy, lesson, forgetting)
        except UserError as error:
            # The hours that the other remedies took are not lost with it.
            run.fall_short(f"{remedy.name} failed: {error}")
    return Standings([*arms, gold])


def usable_remedies(config: Config, names: Sequence[str], parts: Parts) -> tuple[list[Remedy], list[str]]:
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


def _lesson(run: Run, parts: Parts) -> Lesson:
    task = parts.task
    if not isinstance(task, NewTerm) or parts.recorded:
        raise UserError("A remedy needs a model to ask, and terms to teach it: task=newterm, coma, cost or csj.")
    require(
        run.config["prompt"].get("meaning") == "none" and run.axes["prompt"] in (BASE, "FEW_SHOT"),
        "This recipe runs BASE, PLACEBO and GOLD itself. Leave out prompt=, or use prompt=FEW_SHOT.",
    )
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
    own = run.config["axes"]["prompt"]
    prompt = {} if name == BASE else {"meaning": name.lower(), "name": name if own == BASE else f"{own}_{name}"}
    arm = Arm(name, evaluate_arm(run, name, [Treatment(prompt=prompt)]))
    # Without these three nothing can be judged, so no time is spent on adapting.
    require(arm.run.state is State.COMPLETE, f"{name} is {arm.run.state}: {arm.run.problem}")
    return arm


def _tried(remedy: Remedy, lesson: Lesson, forgetting: Forgetting) -> list[Arm]:
    run, outcome = lesson.run, remedy.adapt(lesson)
    controls = [Arm(name, evaluate_arm(run, name, [control])) for name, control in outcome.controls.items()]
    treated = evaluate_arm(run, remedy.name, outcome.treatments)
    arm = Arm(remedy.name, treated, seconds=outcome.seconds, controls=list(outcome.controls))
    if (first := outcome.treatments[0]).model:
        arm = replace(arm, forgotten=forgetting.after(remedy.name, first))
        if len(outcome.treatments) > 1:
            run.notes.append(f"{remedy.name}: forgetting is that of the first of {len(outcome.treatments)} groups.")
    return [*controls, arm]
