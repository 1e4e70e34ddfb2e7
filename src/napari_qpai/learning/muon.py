"""Muon (Jordan et al. 2024): momentum, with each weight matrix's step made orthogonal. It needs fewer steps than Adam.

PyTorch's own takes no convolutions, and works in bfloat16, which most processors only emulate.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM, DECAY = 0.93, 0.03


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], lr: float) -> None:
        super().__init__(weights, {"lr": lr})

    def step(self) -> None:
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 1 - MOMENTUM)
                step = orthogonalised(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
                size = max(1, step.shape[0] / step.shape[1]) ** 0.5
                weight.detach().mul_(1 - group["lr"] * DECAY).sub_(step.reshape(weight.shape), alpha=group["lr"] * size)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with all but the smallest singular values raised to 1."""
    if matrix.shape[0] < matrix.shape[1]:
        return orthogonalised(matrix.T).T
    values, vectors = torch.linalg.eigh(matrix.T @ matrix)
    return matrix @ ((vectors / torch.sqrt(abs(values) + 1e-5 * values[-1] + 1e-20)) @ vectors.T)
