"""Holding a local model's reply to a JSON schema, token by token."""

from collections.abc import Mapping
from typing import Any

import torch
from llguidance import LLMatcher, LLTokenizer, hf


class Constraint:
    def __init__(self, vocabulary: LLTokenizer, schema: Mapping[str, Any]) -> None:
        # Spaced as json.dumps does it. A model that may choose its white space can go on choosing it for ever.
        grammar = LLMatcher.grammar_from_json_schema(
            dict(schema), {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        )
        self._matcher = LLMatcher(vocabulary, grammar, log_level=0)

    def mask(self, logits: torch.Tensor) -> None:
        allowed = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)
        logits[len(allowed) :] = -torch.inf  # a network may have more rows than its tokenizer has tokens
        logits[: len(allowed)].masked_fill_(allowed[: len(logits)].to(logits.device) == 0, -torch.inf)

    def completed_by(self, token: int) -> bool:
        self._matcher.consume_token(token)
        return self._matcher.is_stopped()


def vocabulary_of(tokenizer: Any) -> LLTokenizer | None:
    """None for a kind of tokenizer that llguidance cannot read. Such a model writes freely."""
    try:
        return hf.from_tokenizer(tokenizer)
    except ValueError:
        return None
