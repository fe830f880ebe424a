"""The algebra of both methods, in float64. An update is ΔW = values @ keys.T, and these give its `keys`."""

from collections.abc import Callable
from functools import cached_property

import torch

Solve = Callable[[torch.Tensor], torch.Tensor]  # K → C⁻¹K
# Below this cosine between k̄ and k₀, ROME's update would be over ten times as large as it need be.
LEAST_ALIGNMENT = 0.1


class Moment:
    """C, the uncentred second moment of a layer's keys over so many tokens."""

    def __init__(self, matrix: torch.Tensor, tokens: int) -> None:
        self.matrix = matrix
        self.tokens = tokens

    def ridged(self) -> torch.Tensor:
        """The ridge keeps C regular on a small corpus, and fades on a large one.

        It goes by the median, since a few keys of a real model are thousands of times the rest.
        """
        matrix = self.matrix.to(torch.float64, copy=True)
        matrix.diagonal().add_(matrix.diagonal().median() * len(matrix) / self.tokens)
        return matrix

    def solve(self, keys: torch.Tensor) -> torch.Tensor:
        return torch.cholesky_solve(keys, self._factor)

    @cached_property
    def _factor(self) -> torch.Tensor:
        return torch.linalg.cholesky(self.ridged())


def rome_keys(mean_key: torch.Tensor, bare_key: torch.Tensor, solve: Solve | None) -> tuple[torch.Tensor, bool]:
    """u / (uᵀk₀) as a column, and whether the guard took u from k₀ instead of k̄."""
    keys = torch.stack([mean_key, bare_key], 1)
    solved = solve(keys) if solve else keys
    products = solved.T @ keys
    guarded = bool(products[0, 1] < LEAST_ALIGNMENT * products.diagonal().prod().sqrt())
    chosen = int(guarded)
    return solved[:, [chosen]] / products[chosen, 1], guarded


def memit_keys(keys: torch.Tensor, solve: Solve, preservation: float) -> torch.Tensor:
    """(λC + KKᵀ)⁻¹K. By the push-through identity, so that C is factorised once for all edits."""
    solved = solve(keys) / preservation
    return torch.linalg.solve(torch.eye(keys.shape[1], dtype=keys.dtype) + keys.T @ solved, solved, left=False)
