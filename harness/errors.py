"""The failures that are reported as a message, without a traceback."""


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and the mend."""


class Halt(Exception):
    """A model can answer nothing more. The run keeps what is done and ends incomplete."""


class Outage(Halt):
    """The server is gone, so the calls in flight are not worth waiting for."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)


def require_readable(stored: object, version: int, latest: int) -> None:
    """Every stored format has a version, and a later one is never guessed at."""
    if version > latest:
        raise UserError(f"{stored} has format version {version}, from a later harness. Upgrade to read it.")
