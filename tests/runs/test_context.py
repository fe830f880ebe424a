import json
from contextlib import aclosing

import pytest

from harness.errors import UserError
from harness.parts import Model
from harness.records import Reply, Request
from harness.runs.cache import Cache
from harness.tasks.newterm.task import NewTerm
from tests.scripted import Script

HELLO = Request(messages=({"role": "user", "content": "Hello"},))


def asking(ctx, script):
    return ctx.changed({"model": {"_target_": "tests.scripted.ScriptedModel", "name": script.name}})


def test_the_glossary_recipe_loads_its_task_once(cli, monkeypatch):
    loads, load = [], NewTerm.load
    monkeypatch.setattr(NewTerm, "load", lambda task: loads.append(task) or load(task))
    done = cli("recipe=glossary", "data=sample", "task.terms=3", "rag=bm25", *Script(lambda request: "A").arguments())
    assert (len(loads), len(done.cells)) == (1, 8)


class Stateful(NewTerm):
    def load(self):
        self.loaded = True
        return super().load()

    def conclude(self, run):
        run.metrics["loaded"] = int(self.loaded)


def test_a_subclass_loads_for_each_run_and_other_settings_get_other_items(ctx):
    ctx = asking(ctx, Script(lambda request: "A"))
    assert [ctx.child("few", {"limit": limit}).metrics["n"] for limit in (1, 2)] == [3, 6]
    own = {"task._target_": f"{__name__}.Stateful"}
    assert [ctx.child(name, own).metrics["loaded"] for name in "ab"] == [1, 1]


def test_a_failed_child_is_returned_with_its_cause(ctx):
    child = ctx.child("broken", {"prompt.shots": -1})
    assert (child.state, child.problem) == ("failed", "prompt.shots cannot be negative.")
    assert ctx.config["prompt"]["shots"] == 0


@pytest.mark.parametrize(
    ("changes", "words"),
    [({"sede": 1}, "no setting sede"), ({"limit": -1}, "at least 1"), ({"prompt": "GOLD"}, "prompt.meaning")],
)
def test_a_mistaken_change_is_refused(ctx, changes, words):
    with pytest.raises(UserError, match=words):
        ctx.child("mistaken", changes)


def test_a_changed_name_labels_the_child(ctx):
    child = asking(ctx, Script(lambda request: "A")).child("told", {"prompt.meaning": "gold", "prompt.name": "GOLD"})
    assert (child.axes["prompt"], ctx.run.axes["prompt"]) == ("GOLD", "BASE")


def test_usage_adds_up_over_the_calls_of_a_run(ctx):
    ctx = asking(ctx, Script(lambda request: Reply(text="Hi", input_tokens=5, output_tokens=1)))
    assert [ctx.ask("model", [HELLO])[0].text for _ in range(2)] == ["Hi", "Hi"]
    assert ctx.run.models["model"].items() >= {"calls": 1, "from_store": 1, "input_tokens": 5}.items()
    with pytest.raises(UserError, match="model@teacher="):
        ctx.ask("teacher", [HELLO])


def test_two_streams_of_rows_can_stop_early(ctx):
    ctx = asking(ctx, script := Script(lambda request: "A"))

    async def first_pairs(_):
        async with aclosing(ctx.rows({}, 1)) as base, aclosing(ctx.rows({"prompt.meaning": "gold"}, 1)) as gold:
            return [(await anext(base), await anext(gold)) for _ in range(2)]

    pairs = ctx.call(first_pairs)
    assert all(base.id == gold.id and base.messages != gold.messages for base, gold in pairs)
    assert len(script.requests) == ctx.run.models["model"]["calls"] == 4


def test_cached_work_is_done_once_and_keeps_its_time(ctx, home):
    made = []

    def make():
        made.append(1)
        return ("a", len(made))

    first = ctx.cached("notes", ["x"], make)
    assert first == Cache()("notes", ["x"], make) and first[0] == ["a", 1]
    assert ctx.cached("notes", ["y"], make)[0] == ["a", 2]
    anew = Cache(resume=False)
    assert [anew("notes", ["x"], make)[0] for _ in range(2)] == [["a", 3]] * 2
    with pytest.raises(UserError, match="JSON"):
        ctx.cached("notes", ["z"], object)


def test_version_1_of_cached_work_opens_and_a_later_one_is_refused(ctx, home):
    (path := home / "adapted" / "notes" / "38e37cb98808b9cc" / "value.json").parent.mkdir(parents=True)
    path.write_text(json.dumps({"format_version": 1, "seconds": 2.5, "value": {"a": 1}}))
    assert ctx.cached("notes", ["x", 1], pytest.fail) == ({"a": 1}, 2.5)
    path.write_text(json.dumps({"format_version": 2}))
    with pytest.raises(UserError, match="later harness"):
        ctx.cached("notes", ["x", 1], pytest.fail)


class BackEnd(Model):
    """Keeps weights in the process, as a new kind of local model would."""

    weight_settings = frozenset({"size"})
    libraries = ("pytest",)
    loaded, loads = set(), []

    def __init__(self, size: int):
        self.size = size

    async def reply(self, request):
        if self.size not in self.loaded:
            self.loaded.add(self.size)
            self.loads.append(set(self.loaded))
        return Reply(text="A")

    @classmethod
    def release(cls, keep):
        cls.loaded &= {model.size for model in keep if isinstance(model, cls)}


def test_a_new_back_end_needs_only_its_hooks(cli):
    model = ["model=recorded", f"model._target_={__name__}.BackEnd", "+model.size=1,2"]
    done = cli("-m", "task=coma", "data=sample", "limit=1", "prompt=BASE,GOLD", *model)
    assert (BackEnd.loads, BackEnd.loaded) == ([{1}, {2}], set())
    assert all("pytest" in cell.record["libraries"] for cell in done.cells)
