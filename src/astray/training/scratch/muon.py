"""Muon, the optimizer of a small network's matrices."""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _DECAY = 0.9, 0.03
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Muon:
    """This optimizer steps along the orthogonalized momentum (Jordan et al., 2024).

    Matrices of one shape are stacked and stay in float32. torch's own takes them one by one in bfloat16,
    which many processors only emulate.
    """

    def __init__(self, matrices: Iterable[Tensor]) -> None:
        shapes: dict[torch.Size, list[Tensor]] = {}
        for matrix in matrices:
            shapes.setdefault(matrix.shape, []).append(matrix)
        self._groups = list(shapes.values())
        self.momenta = [torch.zeros(len(group), *shape) for shape, group in shapes.items()]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for group, momentum in zip(self._groups, self.momenta, strict=True):
            gradients = torch.stack([matrix.grad for matrix in group if matrix.grad is not None])
            momentum.lerp_(gradients, 1 - _MOMENTUM)
            updates = _orthogonalized(gradients.lerp(momentum, _MOMENTUM))
            for matrix, update in zip(group, updates, strict=True):
                matrix.mul_(1 - _DECAY * rate).add_(update, alpha=-rate)


def _orthogonalized(stack: Tensor) -> Tensor:
    if stack.shape[1] > stack.shape[2]:
        return _orthogonalized(stack.mT).mT
    a, b, c = _NEWTON_SCHULZ
    stack = stack / (stack.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        square = stack @ stack.mT
        stack = a * stack + (b * square + c * square @ square) @ stack
    return stack
