"""`model.verify`: asking a few stored prompts again, to learn whether the model is still the one that answered."""

import asyncio
from collections.abc import Mapping

from scipy import special

from harness.errors import UserError
from harness.models.stored import NOT_ASKED, StoredModel
from harness.models.versions import ASK_AFRESH, version_of
from harness.records import Dataset, Reply, Request, Run, Status
from harness.runs.assembly import Parts
from harness.runs.first_pass import first_pass
from harness.serial import digest
from harness.stats.intervals import ALPHA

_OPENING_WORDS = 12  # of a reply are compared, since long ones drift apart even under one model
_TOLERATED = 0.2  # if more of the replies vary, they can hide a change


async def verify(run: Run, parts: Parts, dataset: Dataset) -> None:
    wanted = {role: stored for role, stored in parts.models.items() if stored.to_verify}
    if not wanted:
        return
    replayed: dict[str, dict[str, tuple[Request, Reply]]] = {role: {} for role in wanted}
    for role, stored in wanted.items():
        stored.replayed = replayed[role]
    await first_pass(parts, dataset, dict.fromkeys(parts.models, lambda key, request: NOT_ASKED))
    for stored in parts.models.values():
        stored.usage.from_store, stored.replayed = 0, None
    for role, stored in wanted.items():
        if replayed[role] and not parts.models.stop.reason:
            await parts.models.stop.attend(_compare(run, role, stored, replayed[role]))


async def _compare(run: Run, role: str, model: StoredModel, replayed: Mapping[str, tuple[Request, Reply]]) -> None:
    """A reply that differs is asked for once more. By chance alone, the tie would go either way equally often."""

    async def again(request: Request, stored: Reply) -> list[Reply]:
        fresh = [await model.afresh(request)]
        return fresh if _gist(fresh[0]) == _gist(stored) else [*fresh, await model.afresh(request)]

    chosen = [replayed[key] for key in sorted(replayed, key=lambda key: digest(run.settings.seed, key))]
    chosen = chosen[: model.to_verify]
    answers = await asyncio.gather(*(again(*pair) for pair in chosen))
    checked = [
        [stored, *fresh]
        for (_, stored), fresh in zip(chosen, answers, strict=True)
        if all(reply.status is not Status.ERROR for reply in fresh)
    ]
    if 2 * len(checked) < len(chosen):
        cause = next(reply.error for fresh in answers for reply in fresh if reply.status is Status.ERROR)
        raise UserError(f"{role}.verify could not ask the stored prompts again: {cause}")
    for then, now in ((version_of(own[0]), version_of(own[1])) for own in checked):
        if then and now and then != now and model.versions.strict:
            raise UserError(
                f"The {role} has changed: its stored replies are from {then}, and it is now {now}.\n{ASK_AFRESH}"
            )
    differing = [list(map(_gist, own)) for own in checked if len(own) == 3]
    changed, reverted = (sum(gists[2] == gists[place] for gists in differing) for place in (1, 0))
    steady = model.temperature == 0 and not reverted
    outcome = f"{len(differing)} of {len(checked)} stored prompts got another reply when asked again"
    if changed and (steady or special.betainc(changed, reverted + 1, 0.5) < ALPHA):
        raise UserError(f"The {role} seems to have changed: {outcome}.\n{ASK_AFRESH}")
    unsure = " Its replies vary too much for this to rule out a change." * (len(differing) > _TOLERATED * len(checked))
    run.notes.append(f"{role}.verify: {outcome}.{unsure}")


def _gist(reply: Reply) -> object:
    if reply.logprobs:
        return reply.logprobs.index(max(reply.logprobs))
    return reply.status, reply.text.casefold().split()[:_OPENING_WORDS]
