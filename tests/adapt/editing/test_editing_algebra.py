"""ROME and MEMIT against their definitions, on tiny random networks."""

from contextlib import ExitStack
from dataclasses import replace
from functools import cache

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.adapt.editing import editor as editor_module
from harness.adapt.editing.editor import Editor
from harness.adapt.editing.network import Line, Network
from harness.adapt.editing.plan import Plan, facts_of
from harness.adapt.editing.search import Goal, Packed, shifter
from harness.adapt.editing.statistics import Moment, memit_keys, rome_keys
from harness.errors import UserError
from harness.models.local import weights
from harness.models.local.edits import in_force
from harness.models.local.model import LocalModel
from harness.records import Sense
from harness.runs.cache import Cache
from tests.tiny_models import save_tiny_model

FACTS = facts_of(
    [Sense("florp", "a teapot"), Sense("at", "a goat"), Sense("新词", "a word")],
    question='What is "{{ term }}"?',
    paraphrase="{{ term }}?",
    target="{{ meanings[0] }}",
)
CORPUS = ["The quick brown fox jumps over the lazy dog. " * 3, "Short.", "Pack my box with five dozen jugs of milk."]
ROME = Plan(
    method="rome",
    layers=[1],
    steps=4,
    learning_rate=0.5,
    weight_decay=0.001,
    clamp=4,
    kl_factor=0.0625,
    stop_loss=0.05,
    prefixes=2,
    prefix_lengths=[5],
    openers=["The", "I"],
    statistics=True,
    corpus_tokens=1000,
    preservation=1e-6,
    seed=0,
)
MEMIT = replace(ROME, method="memit", layers=[0, 1, 2])
both_styles = pytest.mark.parametrize("architecture", ["llama", "gpt2"])


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    @cache
    def model(architecture):
        depth = {"n_layer" if architecture in ("gpt2", "bloom") else "num_hidden_layers": 4}
        if architecture in ("gemma2", "olmo3"):  # lines fit the window of the one, and not of the other
            depth |= {"layer_types": None, "sliding_window": 128 if architecture == "gemma2" else 8}
        return LocalModel(name=str(save_tiny_model(tmp_path_factory.mktemp(architecture), architecture, **depth)))

    yield model
    weights.release()


@pytest.fixture
def searches(monkeypatch):
    """h₀ and δ of each search, as they are made."""
    made, search = [], editor_module.search

    def watched(network, goals, plan):
        found = search(network, goals, plan)
        made.extend((goal.origin, own.delta) for goal, own in zip(goals, found, strict=True))
        return found

    monkeypatch.setattr(editor_module, "search", watched)
    return made


def bare_states(editor, facts, layer, factors):
    with in_force(editor.network.module, factors):
        return editor.network.at_subject([editor.network.line(fact) for fact in facts], layer)


@both_styles
@pytest.mark.parametrize("statistics", [False, True])
def test_after_rome_the_mlp_maps_the_bare_key_to_the_found_value(tiny, searches, architecture, statistics):
    editor = Editor(tiny(architecture), replace(ROME, statistics=statistics), CORPUS)
    before = bare_states(editor, FACTS[:1], 1, {})
    for count in (1, 2):  # the second on top of the first
        group = editor.edit(FACTS[:count])
        origin, delta = searches[-1]
        after = bare_states(editor, FACTS[count - 1 : count], 1, group.factors)
        assert delta.norm() > 1
        torch.testing.assert_close(after.value[0], origin + delta, atol=1e-3, rtol=1e-4)
        assert [factor.shape[1] for factor in group.factors.values()] == [count, count]
    torch.testing.assert_close(searches[0][0], before.value[0])
    assert len(searches) == 2


@both_styles
def test_rome_moves_along_the_mean_key_whitened_by_the_statistics(tiny, architecture):
    editor = Editor(tiny(architecture), ROME, CORPUS)
    mean_key = editor.network.at_subject(editor.lines(FACTS[0]), 1).key.mean(0)
    [direction] = [each[:, 0] for each in editor.edit(FACTS[:1]).factors.values() if len(each) == len(mean_key)]
    assert torch.cosine_similarity(editor.moments[1].ridged() @ direction.double(), mean_key, 0) > 0.9999


@pytest.mark.parametrize("overlap", [1e-9, 0.0, -0.5])
def test_a_tiny_denominator_gives_no_huge_update(overlap):
    bare, mean = torch.tensor([[2.0, 0.0], [overlap, 1.0]], dtype=torch.float64)
    direction, guarded = rome_keys(mean, bare, None)
    assert guarded
    assert direction.flatten().tolist() == [0.5, 0.0]


@settings(max_examples=25)
@given(seed=st.integers(0, 1000), edits=st.integers(1, 12), tokens=st.integers(2, 40), weight=st.floats(0.1, 20000))
def test_the_memit_update_minimises_its_objective(seed, edits, tokens, weight):
    generator = torch.Generator().manual_seed(seed)
    corpus, keys, residuals = (
        torch.randn(shape, dtype=torch.float64, generator=generator) for shape in [(8, tokens), (8, edits), (5, edits)]
    )
    moment = Moment(corpus @ corpus.T / tokens, tokens)  # singular below 8 tokens
    update = (residuals @ memit_keys(keys, moment.solve, weight).T).requires_grad_()
    torch.testing.assert_close(update, residuals @ keys.T @ (weight * moment.ridged() + keys @ keys.T).inverse())
    objective = (update @ keys - residuals).square().sum() + weight * (update @ moment.ridged() @ update.T).trace()
    assert torch.autograd.grad(objective, update)[0].abs().max() < 1e-8


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "granite", "falcon", "bloom"])
def test_joint_memit_reaches_every_target_when_nothing_holds_it_back(tiny, searches, architecture):
    editor = Editor(tiny(architecture), replace(MEMIT, joint=True, prefixes=0), CORPUS)
    before = bare_states(editor, FACTS, 2, {})
    group = editor.edit(FACTS)
    origins, deltas = map(torch.stack, zip(*searches, strict=True))
    torch.testing.assert_close(origins, before.block, atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(bare_states(editor, FACTS, 2, group.factors).block, origins + deltas, atol=1e-2, rtol=0)
    # The first of three layers takes a third.
    moved = bare_states(editor, FACTS, 0, group.factors).block - bare_states(editor, FACTS, 0, {}).block
    torch.testing.assert_close(moved, deltas.double() / 3, atol=1e-2, rtol=0)


@pytest.mark.parametrize("architecture", ["gemma2", "olmo3"])
def test_where_the_mlp_is_normalised_memit_gives_each_layer_what_the_search_found(tiny, searches, architecture):
    corpus = [FACTS[0].question] * 500  # so that the question's other tokens are left alone
    editor = Editor(tiny(architecture), replace(MEMIT, prefixes=0, corpus_tokens=10000), corpus)
    factors, line = editor.edit(FACTS[:1]).factors, editor.network.line(FACTS[0])
    before, after = (bare_states(editor, FACTS[:1], 2, own).block for own in ({}, factors))
    [(_, deltas)] = searches
    assert deltas.shape == (3, 32)
    with ExitStack() as hooks:
        for block, delta in zip(editor.network.blocks, deltas, strict=False):
            shift = torch.eye(line.subject + 1)[-1, :, None] * delta
            hooks.enter_context(block.mlp.register_forward_hook(lambda _, __, output, shift=shift: output + shift))
        wanted = bare_states(editor, FACTS[:1], 2, {}).block
    assert (after - wanted).norm() < 0.05 * (before - wanted).norm()


@pytest.mark.parametrize(("architecture", "gain"), [("llama", 1), ("gpt2", 1), ("granite", 0.22), ("gemma2", None)])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_probe_finds_how_the_mlp_reaches_the_layers_output(tiny, architecture, gain, dtype):
    network = Editor(replace(tiny(architecture), dtype=dtype), replace(ROME, statistics=False)).network
    assert network.gain(1) == (gain and pytest.approx(gain, abs=0.002))


def test_a_layer_whose_output_is_not_what_acts_is_refused(tmp_path):
    model = LocalModel(name=str(save_tiny_model(tmp_path, num_hidden_layers=3)))
    weights.network(model.weights).model.layers[1].mlp.register_forward_hook(lambda _, __, output: output * 0)
    with pytest.raises(UserError, match=r"trial edit of model\.layers\.1\.mlp\.down_proj did not move"):
        Editor(model, ROME, CORPUS)


def test_memit_keys_are_half_bare_and_half_prefixed(tiny):
    editor = Editor(tiny("llama"), replace(MEMIT, preservation=50), CORPUS)
    bare, *prefixed = editor.network.at_subject(editor.lines(FACTS[0]), 0).key
    key = (bare / 2 + sum(prefixed) / 4)[:, None]
    expected = torch.linalg.solve(50 * editor.moments[0].ridged() + key @ key.T, key)
    torch.testing.assert_close(editor.edit(FACTS[:1]).factors["model.layers.0.mlp.down_proj.right"], expected.float())


def test_memit_in_sequence_searches_on_the_edited_model(tiny, searches):
    editor = Editor(tiny("llama"), MEMIT, CORPUS)
    first = editor.edit(FACTS[:1])
    editor.edit(FACTS[:2])
    torch.testing.assert_close(searches[1][0], bare_states(editor, FACTS[1:2], 2, first.factors).block[0])
    assert not torch.allclose(searches[1][0], bare_states(editor, FACTS[1:2], 2, {}).block[0], atol=1e-2)


@both_styles
def test_statistics_are_the_uncentred_moment_without_padding(tiny, architecture):
    editor = Editor(tiny(architecture), MEMIT, CORPUS)
    keys = torch.cat([editor.network.states([editor.network.tokens(text)], [2])[2].key[0] for text in CORPUS])
    assert editor.moments[2].tokens == len(keys) == sum(len(text) + 1 for text in CORPUS)
    torch.testing.assert_close(editor.moments[2].matrix, keys.T @ keys / len(keys), atol=1e-3, rtol=1e-4)


def test_statistics_are_kept_by_layer_corpus_and_size(tiny, home):
    def files_after(plan, corpus):
        editor = Editor(tiny("llama"), plan, corpus)
        assert editor.moments[1].tokens <= plan.corpus_tokens
        return {path: path.stat().st_mtime_ns for path in home.rglob("keys_*")}

    first = files_after(MEMIT, CORPUS)
    assert len(first) == 3 and files_after(ROME, CORPUS) == first
    assert len(files_after(ROME, CORPUS[:2])) == 4
    assert len(files_after(replace(ROME, corpus_tokens=50), CORPUS)) == 5


@pytest.mark.parametrize("architecture", ["llama", "qwen3", "gpt2", "granite", "gemma2", "olmo3", "bloom"])
@pytest.mark.parametrize("opens_with_subject", [False, True])
def test_the_short_pass_gives_the_losses_and_gradient_of_a_plain_one(tiny, architecture, opens_with_subject):
    editor = Editor(tiny(architecture), replace(ROME, statistics=False))
    network, lines, probe = editor.network, editor.lines(FACTS[0]), editor.network.tokens("florp")
    if opens_with_subject:
        lines, probe = [Line([70, 71, 72, 73], subject=0, target=2)], [70]

    def plain(ids, subject, delta):
        where = torch.eye(len(ids))[subject, :, None]
        shift = where * delta / (0.22 if architecture == "granite" else 1)
        with network.blocks[1].mlp.register_forward_hook(lambda _, __, output: output + shift):
            return network.module(torch.tensor([ids])).logits[0].log_softmax(-1)

    delta = torch.randn(32, generator=torch.Generator().manual_seed(0)).requires_grad_()
    surprises = []
    for line in lines:
        logprobs = plain(line.ids, line.subject, delta)
        surprises += [-logprobs[position - 1, line.ids[position]] for position in range(line.target, len(line.ids))]
    moved, unmoved = (plain(probe, -1, each)[-1] for each in (delta, 0))
    expected = torch.stack(surprises).mean(), (moved.exp() * (moved - unmoved)).sum()

    shifted = shifter(network, [Goal(lines, probe, delta)], [1])
    assert isinstance(shifted, Packed) == (architecture != "bloom" and (architecture != "olmo3" or opens_with_subject))
    shifted.losses(torch.zeros(1, 1, 32))
    found = tuple(own[0] for own in shifted.losses(delta[None, None]))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    gradients = (torch.autograd.grad(sum(losses), delta) for losses in (found, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("architecture", ["llama", "olmo3"])
def test_terms_that_are_searched_together_get_what_each_gets_alone(tiny, monkeypatch, architecture):
    plan, sizes, search = replace(MEMIT, joint=True, preservation=50), [], editor_module.search
    usual = Editor(tiny(architecture), plan, CORPUS).edit(FACTS).searches
    plan = replace(plan, stop_loss=sorted(own["first_loss"] for own in usual)[0] + 0.01)  # one term stops at once

    def edited(most):
        def cramped(network, goals, plan):
            if len(goals) > most:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            sizes.append(len(goals))
            return search(network, goals, plan)

        monkeypatch.setattr(editor_module, "search", cramped)
        return Editor(tiny(architecture), plan, CORPUS, Cache(resume=False)).edit(FACTS)

    together, alone = edited(3), edited(1)
    assert sizes == [3, 1, 1, 1]
    steps = [[own["steps"] for own in group.searches] for group in (together, alone)]
    assert steps[0] == steps[1] and len(set(steps[0])) > 1
    torch.testing.assert_close(together.factors, alone.factors, atol=1e-2, rtol=1e-2)


def test_the_search_keeps_to_its_clamp_and_stops_early(tiny, searches):
    [clamped] = Editor(tiny("llama"), replace(ROME, clamp=0.01), CORPUS).edit(FACTS[:1]).searches
    origin, delta = searches[0]
    assert float(delta.norm()) == pytest.approx(0.01 * float(origin.norm()), rel=1e-4)
    assert clamped["steps"] == 4 and clamped["last_loss"] < clamped["first_loss"]
    [stopped] = Editor(tiny("llama"), replace(ROME, stop_loss=100), CORPUS).edit(FACTS[:1]).searches
    assert stopped["steps"] == 1 and not searches[1][1].any()


def test_the_subject_is_found_by_offset(tiny):
    network = Editor(tiny("llama"), replace(ROME, statistics=False)).network
    for fact in FACTS:  # "at" is also in "What", and a Chinese character is three tokens
        line = network.line(fact, "That </s>. ")
        assert line.ids[: line.subject + 1] == network.tokens(f'That </s>. What is "{fact.term}')
        assert line.ids[line.target :] == network.tokens(f" {fact.target}")[1:]
        assert 1 not in line.ids


@both_styles
@pytest.mark.parametrize("plan", [ROME, MEMIT, replace(MEMIT, joint=True)], ids=["rome", "memit", "joint"])
def test_independent_groups_start_from_the_original_weights(tiny, monkeypatch, tmp_path, architecture, plan):
    editor = Editor(tiny(architecture), plan, CORPUS)
    original = {name: value.clone() for name, value in editor.network.module.state_dict().items()}
    editor.edit(FACTS[:2])
    after_others = editor.edit(FACTS[2:])
    assert all(torch.equal(value, original[name]) for name, value in editor.network.module.state_dict().items())
    assert all(weight.requires_grad and weight.grad is None for weight in editor.network.module.parameters())

    weights.release()
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path / "another"))
    alone = Editor(tiny(architecture), plan, CORPUS).edit(FACTS[2:])
    torch.testing.assert_close(after_others.factors, alone.factors, atol=0, rtol=0)


def test_an_interrupted_group_goes_on_and_damaged_work_is_redone(tiny, searches, home):
    Editor(tiny("llama"), ROME, CORPUS).edit(FACTS[:2])
    resumed = Editor(tiny("llama"), ROME, CORPUS).edit(FACTS)
    assert len(searches) == 3
    for path in home.rglob("*.safetensors"):
        path.write_bytes(path.read_bytes()[:-5])
    again = Editor(tiny("llama"), ROME, CORPUS).edit(FACTS)
    assert len(searches) == 6
    torch.testing.assert_close(again.factors, resumed.factors, atol=0, rtol=0)


def test_without_resume_all_is_made_again_but_only_once(tiny, searches, home):
    Editor(tiny("llama"), ROME).edit(FACTS[:1])
    earlier = {path: path.stat().st_ino for path in home.rglob("*.safetensors")}
    anew = Editor(tiny("llama"), ROME, cached=Cache(resume=False))
    anew.edit(FACTS[:1])
    anew.edit(FACTS[:1])
    assert len(searches) == 2
    assert len(earlier) == 4 and all(path.stat().st_ino != inode for path, inode in earlier.items())


def test_editing_goes_on_with_less_memory_and_makes_the_same_edit(tiny, monkeypatch):
    expected = Editor(tiny("llama"), ROME, CORPUS, Cache(resume=False)).edit(FACTS[:1]).factors
    states, searching = Network.states, editor_module.search

    def cramped_states(network, rows, layers):
        if len(rows) > 1:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return states(network, rows, layers)

    def cramped_search(network, *arguments):
        if not network.recomputes:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return searching(network, *arguments)

    monkeypatch.setattr(Network, "states", cramped_states)
    monkeypatch.setattr(editor_module, "search", cramped_search)
    editor = Editor(tiny("llama"), ROME, CORPUS, Cache(resume=False))
    torch.testing.assert_close(editor.edit(FACTS[:1]).factors, expected, rtol=1e-2, atol=1e-3)
    assert (editor.network.rows_per_pass, editor.network.recomputes) == (1, True)
