"""What a call costs, and how many tokens a prompt has when no tokenizer is at hand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from harness.errors import require
from harness.records import Message, Reply

_PER = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Prices:
    input: float | None = None  # per million tokens
    output: float | None = None
    cache_read_factor: float = 1.0
    cache_write_factor: float = 1.0
    batch_factor: float = 1.0

    def __post_init__(self) -> None:
        require((self.input is None) == (self.output is None), "Set both prices.input and prices.output, or neither.")
        require(all((value or 0) >= 0 for value in vars(self).values()), "Prices cannot be negative.")

    @property
    def known(self) -> bool:
        return self.input is not None

    def cost(self, input_tokens: float, output_tokens: float, batch: bool = False) -> float:
        full = (input_tokens * (self.input or 0) + output_tokens * (self.output or 0)) / _PER
        return full * (self.batch_factor if batch else 1)

    def of(self, reply: Reply) -> float:
        weighted = (
            (reply.input_tokens or 0)
            + reply.details.get("cache_read_tokens", 0) * (self.cache_read_factor - 1)
            + reply.details.get("cache_write_tokens", 0) * (self.cache_write_factor - 1)
        )
        return self.cost(weighted, reply.output_tokens or 0, reply.details.get("batch", False))

    def at_most(self, input_tokens: int, output_tokens: int, batch: bool) -> float:
        return self.cost(input_tokens * max(1, self.cache_write_factor, self.cache_read_factor), output_tokens, batch)


def likely_tokens(messages: Sequence[Message]) -> int:
    """Four ASCII characters to a token, one token for any other character, and four for each turn."""
    text = "".join(message["content"] for message in messages)
    plain = len(text.encode("ascii", "ignore"))
    return plain // 4 + len(text) - plain + 4 * len(messages)


def most_tokens(messages: Sequence[Message]) -> int:
    """No token is shorter than a byte. The rest allows for the chat template and its default system text."""
    return 64 + sum(len(message["content"].encode("utf-8", "replace")) + 8 for message in messages)


def shown(cost: float) -> str:
    """To two decimals, or to two significant digits if that takes more."""
    return f"{cost:,.{max(2, 1 - math.floor(math.log10(cost or 1)))}f}"
