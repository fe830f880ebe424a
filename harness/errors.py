"""The failures that are reported as a message, without a traceback."""


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and the mend."""


class Halt(Exception):
    """A model can answer nothing more. The run keeps what is done and ends incomplete."""
