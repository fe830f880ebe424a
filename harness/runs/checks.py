"""Checking what users' classes return, where it enters the harness.

An obvious spelling, such as a list for a tuple, is accepted. Anything else names the class, the field and the fix.
"""

import inspect
import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import StrEnum
from itertools import islice
from numbers import Real
from reprlib import repr as _shown
from string import ascii_uppercase
from typing import Any, TypeVar

from harness.errors import UserError
from harness.parts import Judge, Model, Penalty, Prompt, Task
from harness.records import Dataset, Episode, Form, Item, Reply, Request, Status, Verdict
from harness.report import Note
from harness.tasks.items import numbered_repeats, with_any_placebos

E = TypeVar("E", bound=StrEnum)
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_FORMS = "forms = frozenset({Form.OPEN})"


class Misfit(Exception):
    """What is wrong with a value. It follows the name of the method that returned it."""


def is_bundled(thing: Any) -> bool:
    return str(thing.__module__).partition(".")[0] == "harness"


def guard(part: object, seed: int) -> None:
    """From now on, what this part's methods return is checked. The instance keeps its class."""
    if is_bundled(type(part)):
        return
    if isinstance(part, Task):
        _wrap(part, "forms", _forms)
        _wrap(part, "load", lambda dataset: _dataset(dataset, part, seed))
        _wrap(part, "play", lambda episode, *_: _episode(episode), awaited=True)
        _wrap(part, "values", lambda values, *_: _values(values))
    elif isinstance(part, Model):
        _wrap(part, "reply", _reply, awaited=True)
    elif isinstance(part, Prompt):
        _wrap(part, "request", lambda request, *_: _request(request))
    elif isinstance(part, Judge):
        _wrap(part, "judge", lambda verdict, *_: _verdict(verdict), awaited=True)
    elif isinstance(part, Penalty):
        _wrap(part, "score", lambda score, *_: _number(score, "the score"))
    if isinstance(part, Prompt | Judge | Penalty):
        with blaming(type(part).__name__):
            _demand(hasattr(part, "forms"), f"it does not say which items it takes. Add a line such as {_FORMS}")
            vars(part)["forms"] = _forms(part.forms() if callable(part.forms) else part.forms)


def with_sound_golds(dataset: Dataset, task: Task, judge: Judge) -> Dataset:
    """A user's judge may expect any gold. The bundled ones take a label, a truth value or accepted answers."""
    if is_bundled(type(task)) or not is_bundled(type(judge).judge) or not len(dataset.items):
        return dataset
    with blaming(f"{type(task).__name__}.load"):
        items = [_with_gold(item) for item in dataset.examined]
        if isinstance(dataset.items, list):
            return replace(dataset, items=items)
        _demand(items[0] == dataset.items[0], "items that are made on demand need their gold in its exact form")
    return dataset


@contextmanager
def blaming(where: str) -> Iterator[None]:
    try:
        yield
    except Misfit as misfit:
        raise UserError(f"{where}: {misfit}.") from None


def _wrap(part: object, name: str, check: Callable[..., Any], awaited: bool = False) -> None:
    method, where = getattr(part, name), f"{type(part).__name__}.{name}"

    def checked(value: Any, *arguments: Any) -> Any:
        with blaming(where):
            if inspect.iscoroutine(value):
                value.close()
                raise Misfit("this method cannot be async. Define it with a plain def")
            return check(value, *arguments)

    def plain(*arguments: Any, **named: Any) -> Any:
        return checked(method(*arguments, **named) if callable(method) else method, *arguments, *named.values())

    async def waiting(*arguments: Any, **named: Any) -> Any:
        value = method(*arguments, **named)
        return checked(await value if inspect.isawaitable(value) else value, *arguments, *named.values())

    vars(part)[name] = waiting if awaited else plain


def _forms(forms: Any) -> frozenset[Form]:
    forms = [forms] if isinstance(forms, str) else forms
    _demand(isinstance(forms, Collection) and forms, f"forms is {_shown(forms)}. Write it as {_FORMS}")
    return frozenset(_member(Form, form, "a form") for form in forms)


def _dataset(dataset: Any, task: Task, seed: int) -> Dataset:
    if not isinstance(dataset, Dataset):
        _demand(_is_many(dataset), f"it returned {_shown(dataset)}. Return Dataset(items=[...], description=...)")
        dataset = Dataset(items=list(dataset), description=type(task).__name__)
    forms = task.forms()
    if isinstance(dataset.items, Sequence) and not isinstance(dataset.items, list | tuple | str):  # made on demand
        for first in islice(dataset.items, 1):
            _demand(_item(first, forms) == first, "items that are made on demand need each field in its exact type")
        return dataset
    _demand(_is_many(dataset.items), f"Dataset.items is {_shown(dataset.items)}. Give a list of Items")
    items, repeats = numbered_repeats(_item(item, forms) for item in dataset.items)
    notes = list(_texts(dataset.notes, "Dataset.notes"))
    if repeats:
        notes.append(f"{repeats} items repeat an earlier id, and count as one cluster with it. Each is scored.")
    if not any("placebo" in item.fields for item in items):
        items = with_any_placebos(items, seed)
    return replace(dataset, items=items, notes=notes, description=str(dataset.description))


def _item(item: Any, forms: frozenset[Form]) -> Item:
    _demand(isinstance(item, Item), f"an item is {_shown(item)}. Make each a harness.records.Item")
    about = f"item {_shown(item.id)}"
    form = _member(Form, item.form, f"the form of {about}")
    _demand(form in forms, f"{about} is {form}, which forms() does not list. Add Form.{form.name} there")
    _demand(isinstance(item.question, str), f"the question of {about} is {_shown(item.question)}. Give text")
    _demand(not isinstance(item.options, str) or not item.options, f"the options of {about} are one text. Give a tuple")
    options = tuple(map(str, item.options or ()))
    labels = tuple(map(str, item.labels or ascii_uppercase[: len(options)]))
    _demand(form is not Form.CHOICE or len(options) > 1, f"{about} is multiple-choice. Give it two or more options")
    _demand(
        not options or len(set(labels)) == len(labels) == len(options),
        f"{about} has {len(options)} options and the labels {_shown(labels)}. Give each option a label of its own",
    )
    for name in ("fields", "groups"):
        _demand(isinstance(getattr(item, name), Mapping), f"the {name} of {about} are no mapping. Give a dict")
    gold = sorted(item.gold, key=str) if isinstance(item.gold, set | frozenset) and form is Form.OPEN else item.gold
    return replace(
        item,
        id=str(item.id),
        form=form,
        gold=_saveable(gold, f"the gold of {about}"),
        options=options,
        labels=labels,
        cluster="" if item.cluster is None else str(item.cluster),
        groups={str(name): str(group) for name, group in item.groups.items()},
        shots=tuple(_item(shot, forms) for shot in item.shots),
        recorded=None if item.recorded is None else _reply(item.recorded),
    )


def _with_gold(item: Item) -> Item:
    gold, about = item.gold, f"the gold of item {_shown(item.id)} is {_shown(item.gold)}"
    if item.form is Form.CHOICE and gold not in item.labels:
        # A number could count from 0 or from 1, so it is never guessed at.
        named = {
            label
            for label, option in zip(item.labels, item.options, strict=True)
            if gold == option or str(gold).casefold() == label.casefold()
        }
        _demand(
            isinstance(gold, str) and len(named) == 1,
            f"{about}. Give the right option's label, one of {', '.join(item.labels)}",
        )
        gold = named.pop()
    elif item.form is Form.TRUTH:
        gold = _TRUTHS.get(str(gold).strip().lower())
        _demand(gold is not None, f"{about}. Give True or False")
    elif item.form is Form.OPEN:
        answers = gold if isinstance(gold, list | tuple) else [gold]
        sound = answers and all(isinstance(answer, str | int | float) and str(answer).strip() for answer in answers)
        _demand(sound, f'{about}. Give the accepted answers, as in gold=("Paris",)')
    return replace(item, gold=gold, shots=tuple(map(_with_gold, item.shots)))


def _episode(episode: Any) -> Episode:
    _demand(isinstance(episode, Episode), f"it returned {_shown(episode)}. Return Episode(messages=..., reply=...)")
    return replace(episode, reply=_reply(episode.reply), details=_saveable(episode.details, "Episode.details"))


def _values(values: Any) -> dict[str, float]:
    _demand(isinstance(values, Mapping), f"it returned {_shown(values)}. Return a dict from measures to numbers")
    return {name: _number(value, f"the value of {name!r}") for name, value in values.items() if value is not None}


def _request(request: Any) -> Request:
    request = Request.of(request) if isinstance(request, str) else request
    _demand(isinstance(request, Request), f"it returned {_shown(request)}. Return Request(messages=(...,))")
    _demand(
        isinstance(request.messages, list | tuple)
        and request.messages
        and all(isinstance(message, dict) and {"role", "content"} <= message.keys() for message in request.messages),
        f'Request.messages is {_shown(request.messages)}. Give a tuple such as ({{"role": "user", "content": "Hi"}},)',
    )
    _demand(not isinstance(request.candidates, str), "Request.candidates is one text. Give a tuple of texts")
    return request


def _reply(reply: Any, request: Request | None = None) -> Reply:
    reply = Reply(text=reply) if isinstance(reply, str) else reply
    _demand(isinstance(reply, Reply), f"it returned {_shown(reply)}. Return Reply(text=...)")
    _demand(
        isinstance(reply.text, str),
        f"Reply.text is {_shown(reply.text)}. Give text, or status=Status.ERROR for a call that failed",
    )
    status = _member(Status, reply.status, "Reply.status")
    _demand(_is_many(reply.logprobs), f"Reply.logprobs is {_shown(reply.logprobs)}. Give a tuple of numbers")
    logprobs = tuple(_number(value, "a log-probability", finite=False) for value in reply.logprobs)
    if request and request.candidates and status is Status.OK:
        fix = "Give one for each of request.candidates"
        _demand(len(logprobs) == len(request.candidates), f"Reply.logprobs has {len(logprobs)} numbers. {fix}")
    tokens: dict[str, Any] = {
        name: None if (count := getattr(reply, name)) is None else int(_number(count, f"Reply.{name}"))
        for name in ("input_tokens", "output_tokens")
    }
    details, flags = _saveable(reply.details, "Reply.details"), _texts(reply.flags, "Reply.flags")
    error = str(reply.error or "")
    return replace(reply, status=status, logprobs=logprobs, flags=flags, details=details, error=error, **tokens)


def _verdict(verdict: Any) -> Verdict:
    if isinstance(_unboxed(verdict), bool):
        verdict = Verdict(correct=verdict)
    _demand(isinstance(verdict, Verdict), f"it returned {_shown(verdict)}. Return Verdict(correct=...)")
    correct, status = _unboxed(verdict.correct), _member(Status, verdict.status, "Verdict.status")
    _demand(
        correct is None or (isinstance(correct, Real) and correct in (0, 1)),
        f"Verdict.correct is {_shown(correct)}. Give True, False, or None if there is no verdict. "
        "Partial credit is a penalty's job",
    )
    if correct is None and status is Status.OK:  # what is left out of the score must be counted
        status = Status.JUDGE_FAILURE
    return replace(
        verdict,
        correct=None if correct is None else bool(correct),
        status=status,
        answer=_saveable(verdict.answer, "Verdict.answer"),
        error=str(verdict.error or ""),
        flags=_texts(verdict.flags, "Verdict.flags"),
        details=_saveable(verdict.details, "Verdict.details"),
    )


def _member(kind: type[E], value: Any, name: str) -> E:
    for member in kind:
        if isinstance(value, str) and value.lower() in (member.value, member.name.lower()):
            return member
    raise Misfit(f"{name} is {_shown(value)}. Give one of {', '.join(f'{kind.__name__}.{m.name}' for m in kind)}")


def _number(value: Any, name: str, finite: bool = True) -> float:
    value = _unboxed(value)
    sound = isinstance(value, Real) and not math.isnan(value) and (math.isfinite(value) or not finite)
    _demand(sound, f"{name} is {_shown(value)}. Give a number")
    return float(value)


def _texts(values: Any, name: str) -> tuple[str, ...]:
    _demand(isinstance(values, str) or _is_many(values), f"{name} is {_shown(values)}. Give a tuple of texts")
    return tuple(
        filter(None, [values] if isinstance(values, str) else (v if isinstance(v, Note) else str(v) for v in values))
    )


def _saveable(value: Any, name: str) -> Any:
    """A row is a line of JSON. The numbers of NumPy and torch become Python's."""

    def converted(inner: Any) -> Any:
        if hasattr(inner, "tolist") or isinstance(inner, Mapping):
            return dict(inner) if isinstance(inner, Mapping) else inner.tolist()
        raise Misfit(f"{name} holds {_shown(inner)}, which JSON cannot. Give text, numbers, lists or dicts")

    try:
        json.dumps(value)
    except TypeError:
        return json.loads(json.dumps(value, default=converted, skipkeys=True))
    return value


def _unboxed(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _demand(condition: object, problem: str) -> None:
    if not condition:
        raise Misfit(problem)
