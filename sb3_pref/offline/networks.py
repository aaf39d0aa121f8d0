"""The plain networks of the offline learners, and how they are stepped."""

import copy
from collections.abc import Sequence
from itertools import pairwise

import torch as th
from torch import nn

from sb3_pref.compute.mlp import relu_mlp


class Mlp(nn.Module):
    """ReLU layers and a linear head, on the fast policies' kernels."""

    def __init__(self, n_inputs: int, hidden: Sequence[int], n_outputs: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*sizes) for sizes in pairwise((n_inputs, *hidden, n_outputs)))
        self.dropout = dropout
        self.weights = list(self.parameters())  # walking the modules costs more than a small layer does

    def forward(self, inputs: th.Tensor, frozen: bool = False) -> th.Tensor:
        """:param frozen: differentiate with respect to ``inputs`` alone"""
        if self.dropout and self.training:
            for layer in self.layers[:-1]:
                inputs = nn.functional.dropout(layer(inputs).relu_(), self.dropout)
            return self.layers[-1](inputs)
        if inputs.ndim > 2:
            return self(inputs.flatten(0, -2), frozen).unflatten(0, inputs.shape[:-1])
        return relu_mlp(inputs, self.weights, frozen=frozen)


class Target(nn.Module):
    """A slowly following copy of some networks."""

    def __init__(self, *networks: Mlp) -> None:
        super().__init__()
        self.copies = nn.ModuleList(copy.deepcopy(network).requires_grad_(False) for network in networks)
        self._own: list[th.Tensor] = list(self.parameters())
        self._followed: list[th.Tensor] = [weight for network in networks for weight in network.weights]

    def forward(self, inputs: th.Tensor) -> th.Tensor:
        """The copy's outputs; of several copies, the lowest."""
        first, *others = (network(inputs) for network in self.copies)
        return th.minimum(first, *others) if others else first

    def follow(self, tau: float) -> None:
        with th.no_grad():
            th._foreach_lerp_(self._own, self._followed, tau)


def descend(loss: th.Tensor, *optimizers: th.optim.Optimizer, max_norm: float | None = None) -> None:
    """One gradient step. With ``max_norm``, each optimizer's gradient is clipped on its own."""
    for optimizer in optimizers:
        optimizer.zero_grad()
    loss.backward()
    for optimizer in optimizers:
        if max_norm is not None:
            nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], max_norm, foreach=True)
        optimizer.step()
