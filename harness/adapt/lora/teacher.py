"""What the network predicts before it is trained, as the target of the rows that have a teacher's prompt."""

from collections.abc import Iterable
from typing import Any, TextIO

import torch

from harness.adapt.lora.batches import Layout, answer_logits
from harness.adapt.lora.job import Job
from harness.progress import progress

KEPT = 64  # of the likeliest tokens at each place. All others count as one, so that every epoch's targets fit in memory


class Teacher:
    @torch.no_grad()  # type: ignore[untyped-decorator]
    def __init__(self, job: Job, network: Any, layout: Layout, rows: Iterable[int], screen: TextIO | None) -> None:
        """Reads each row once, and in the rows' own order, where neighbours share the meaning as a prefix."""
        self._temperature = job.temperature
        self._targets: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        rows, size = sorted(row for row in set(rows) if job.teacher_prompts[row]), job.settings.device_batch_size
        network.eval()
        with progress("Reading the rows", len(rows), unit="row", file=screen, disable=not (rows and screen)) as bar:
            for start in range(0, len(rows), size):
                own = {row: (job.teacher_prompts[row], job.rows[row][1]) for row in rows[start : start + size]}
                batch = {name: value.to(network.device) for name, value in layout(list(own.values())).items()}
                logits = answer_logits(network, batch, network.config.is_encoder_decoder)
                for row, its in zip(own, logits.split([len(answer) for _, answer in own.values()]), strict=True):
                    tokens = its.topk(KEPT).indices
                    self._targets[row] = tokens.int().cpu(), self._logprobs(its, tokens).cpu()
                bar.update(len(own))

    def divergence(self, row: int, logits: torch.Tensor) -> torch.Tensor:
        """KL(teacher ‖ student) at each token of the answer. The square undoes the temperature's effect on its size."""
        tokens, target = (kept.to(logits.device) for kept in self._targets[row])
        each = torch.nn.functional.kl_div(
            self._logprobs(logits, tokens.long()), target, reduction="none", log_target=True
        )
        return each.sum(-1) * self._temperature**2

    def _logprobs(self, logits: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        """Of these tokens, and of all others together."""
        softened = logits / self._temperature
        others = softened.scatter(-1, tokens, -torch.inf).logsumexp(-1, keepdim=True)
        return torch.cat([softened.gather(-1, tokens), others], -1).log_softmax(-1)
