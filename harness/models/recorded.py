"""The model of a run whose replies are already in the data file."""

from harness.errors import UserError
from harness.parts import Model
from harness.records import Reply, Request


class RecordedModel(Model):
    storable = False

    async def reply(self, request: Request) -> Reply:
        raise UserError("model=recorded cannot be asked anything, and this data holds no reply. Name a real model.")
