"""Training rows as token ids, in the very format that evaluation feeds the model."""

from collections.abc import Sequence
from itertools import dropwhile, zip_longest

from harness.adapt.lora.job import Tokens
from harness.adapt.lora.rows import TrainingRow
from harness.errors import require
from harness.models.local import weights
from harness.models.local.model import LocalModel
from harness.records import Message


def encode(model: LocalModel, rows: Sequence[TrainingRow], max_length: int, notes: list[str]) -> list[Tokens]:
    """Each answer closes with the token that ends a turn, unless the row had to be cut."""
    config = weights.pretrained("AutoConfig", model.weights).get_text_config()
    limit = min(max_length, getattr(config, "max_position_embeddings", None) or max_length)
    ending, encoded, cut, lossy = _end_of_turn(model), [], 0, 0
    for row in rows:
        found = model.chat.encode(row.messages, [row.completion])
        require(
            not found.thinking,
            "This chat template opens a thought, which no answer can follow. Turn thinking off in model.chat_options.",
        )
        room, answer = limit - len(found.ids), [*found.candidates[0], *ending]
        require(
            room > 0 and answer,
            f"The prompt of a {row.kind} row on '{row.term}' has {len(found.ids)} tokens, which leaves no room for "
            f"its answer in {limit}. Raise lora.max_length, or shorten the text.",
        )
        encoded.append((found.ids, answer[:room]))
        cut += len(answer) > room
        lossy += found.lost_text
    if cut:
        notes.append(f"LoRA: {cut} of {len(rows)} training rows were cut at {limit} tokens (lora.max_length).")
    if lossy:
        notes.append(f"LoRA: {lossy} of {len(rows)} training rows hold text that the tokenizer cannot represent.")
    return encoded


def _end_of_turn(model: LocalModel) -> list[int]:
    """The first special token that the chat format puts after a reply; else the end of text."""
    tokenizer = weights.pretrained("AutoTokenizer", model.weights)
    turns = [Message(role=role, content="a") for role in ("user", "assistant", "user")]
    asked, continued = model.chat.encode(turns[:1]).ids, model.chat.encode(turns).ids
    special = {id for id, token in tokenizer.added_tokens_decoder.items() if token.special}
    from_the_reply = dropwhile(lambda pair: pair[0] == pair[1], zip_longest(asked, continued))
    following = [id for _, id in from_the_reply if id in special]
    return [id for id in [*following, tokenizer.eos_token_id] if id is not None][:1]
