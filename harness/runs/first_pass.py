"""Playing the items with stand-ins for the models, to learn which calls a run needs."""

from collections.abc import Callable, Mapping
from contextlib import aclosing

from harness.models.stored import NOT_ASKED
from harness.records import Dataset, Reply, Request
from harness.runs.assembly import Parts


async def first_pass(parts: Parts, dataset: Dataset, stand_ins: Mapping[str, Callable[[str, Request], Reply]]) -> None:
    """What is stored is replayed. Any other request of these roles goes to its stand-in."""
    before = {role: model.stand_in for role, model in parts.models.items()}
    for role, stand_in in stand_ins.items():
        parts.models[role].stand_in = stand_in
    try:
        async with aclosing(parts.runner().rows(dataset.items)) as rows:
            async for _ in rows:
                pass
    finally:
        for role, model in parts.models.items():
            model.stand_in = before[role]


async def fetch_batches(parts: Parts, dataset: Dataset) -> None:
    """Fills the store through the batch APIs. A grader's requests follow from replies, so it can take rounds."""
    batches = {role: own for role, stored in parts.models.items() if (own := stored.model.batches(stored, role))}
    wanted: dict[str, dict[str, Request]] = {role: {} for role in batches}
    while batches and not parts.models.stop.reason:
        await first_pass(parts, dataset, {role: _collector(requests) for role, requests in wanted.items()})
        for stored in parts.models.values():
            stored.usage.from_store = 0
        role = next((role for role, requests in wanted.items() if requests), "")
        if not role:
            return
        await parts.models.stop.attend(batches[role].fetch(wanted[role]))
        for requests in wanted.values():
            requests.clear()


def _collector(requests: dict[str, Request]) -> Callable[[str, Request], Reply]:
    def collect(key: str, request: Request) -> Reply:
        requests[key] = request
        return NOT_ASKED

    return collect
