"""recipe=multikey: check each key, evaluate with those that work, and show what each did."""

import asyncio

from tabulate import tabulate

from harness.errors import Halt, Outage, require
from harness.models.hosted.model import HostedModel
from harness.models.hosted.pool import Key, say
from harness.models.hosted.retry import Fault
from harness.records import Request, Run
from harness.runs.assembly import Parts
from harness.runs.context import Context
from harness.runs.evaluation import evaluate
from harness.runs.spending import key_table

PROBE = Request.of("Reply with OK.")


def multikey(run: Run, ctx: Context) -> None:
    evaluate(ctx, preparation=_check_keys)
    for role, model in run.models.items():
        if "keys" in model:
            table = key_table(role, model["keys"])
            print(f"\n{table.title}\n{tabulate(table.rows, table.header, intfmt=',')}")


async def _check_keys(parts: Parts) -> None:
    hosted = {role: stored.model for role, stored in parts.models.items() if isinstance(stored.model, HostedModel)}
    require(hosted, "recipe=multikey needs a hosted model, as in model=openai model.name=NAME.")
    for role, model in hosted.items():
        pool, slots = model.retrier.pool, asyncio.Semaphore(model.concurrency)
        checks = [parts.models.stop.start(_check(model, key, slots)) for key in pool.keys]
        for key, state in zip(pool.keys, await asyncio.gather(*checks), strict=True):
            say(f"{role}, {key.label}: {state}")
        if not pool.working():
            raise pool.exhausted()


async def _check(model: HostedModel, key: Key, slots: asyncio.Semaphore) -> str:
    """A real call, since only that shows whether a key has credit and may use this model."""
    try:
        async with slots:
            await model.ask(PROBE, model.retrier_for([[key]]))
    except Fault as fault:
        return f"could not be checked, and stays in use. {fault.text}"
    except Halt as halt:
        if isinstance(halt, Outage) or not key.retired:
            raise
        return f"retired. {key.retired}"
    return "works."
