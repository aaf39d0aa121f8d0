"""Reward networks: from the features of each step to one reward per ensemble member."""

import math
from itertools import pairwise
from typing import Literal

import torch as th
from pydantic import PositiveInt
from torch import nn

from sb3_pref.compute.mlp import relu_mlp
from sb3_pref.compute.products import has_bf16, linear
from sb3_pref.parts import Part, Share, settings


class Ensemble(nn.Module):
    """The members of a reward model as one module."""

    #: How many steps, its own included, a step's reward may depend on.
    memory = 1
    #: False while lower precision is allowed.
    exact = True

    def forward(self, features: th.Tensor) -> th.Tensor:
        """``(segments, steps, features)`` to fp32 rewards ``(members, segments, steps)``.

        Padding only ever follows the real steps, so a causal network needs no mask.
        """
        raise NotImplementedError

    def segment_rewards(self, features: th.Tensor, real: th.Tensor) -> th.Tensor:
        """Each step's term in its segment's score; zero where ``real``, ``(segments, steps)``, is false."""
        return self(features) * real

    def input_weights(self) -> th.Tensor | None:
        """The first layer's weights as ``(members, units, features)``, if there is such a layer."""
        return None


class RewardNetwork(Part, kind="reward network"):
    """The settings of a network. Override ``member``, or ``build`` to evaluate all members as one batch."""

    def member(self, n_features: int) -> nn.Module:
        """One member: a module from ``(..., n_features)`` to ``(..., 1)``."""
        raise NotImplementedError(f"{type(self).__name__} must define member(n_features).")

    def build(self, n_features: int, n_members: int) -> Ensemble:
        return _SeparateMembers([self.member(n_features) for _ in range(n_members)])


class _SeparateMembers(Ensemble):
    def __init__(self, members: list[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, features: th.Tensor) -> th.Tensor:
        return th.stack([member(features).squeeze(-1) for member in self.members]).float()


_ACTIVATIONS = {"leaky_relu": nn.functional.leaky_relu_, "relu": th.relu_, "tanh": th.tanh_}
_SLOPES = {"leaky_relu": 0.01, "relu": 0.0}
#: Where one way of evaluating the members overtakes another, and the most rows that pass a member at once.
FEW_ROWS, MANY_ROWS, WIDE, BLOCK_ROWS = 32, 64, 128, 1600
#: A layer with fewer values than this does not repay rounding them to bfloat16.
MANY_VALUES = 200_000


@settings
class Mlp(RewardNetwork, name="mlp"):
    """A plain network of each step alone. The defaults are PEBBLE's.

    :param hidden: the width of each hidden layer
    :param bounded: squash the output into (-1, 1)
    """

    hidden: tuple[PositiveInt, ...] = (256, 256, 256)
    activation: Literal["leaky_relu", "relu", "tanh"] = "leaky_relu"
    bounded: bool = True
    dropout: Share = 0.0

    def build(self, n_features: int, n_members: int) -> Ensemble:
        return _StackedMlp(self, n_features, n_members)


class _StackedMlp(Ensemble):
    def __init__(self, config: Mlp, n_features: int, n_members: int) -> None:
        super().__init__()
        self.config = config
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for n_in, n_out in pairwise((n_features, *config.hidden, 1)):
            bound = 1 / math.sqrt(n_in)  # as nn.Linear starts
            self.weights.append(th.empty(n_members, n_out, n_in).uniform_(-bound, bound))
            self.biases.append(th.empty(n_members, n_out).uniform_(-bound, bound))
        # Indexing a ParameterList costs more than a small layer does.
        self._layers = list(zip(self.weights, self.biases))

    def forward(self, features: th.Tensor) -> th.Tensor:
        config, rows = self.config, features.flatten(0, -2)
        fusable = config.activation in _SLOPES and not (config.dropout and self.training)
        # On a processor, a member with this much to do is fastest on its own, while its values are in the cache.
        large = len(rows) >= MANY_ROWS and max(config.hidden, default=0) >= WIDE and rows.is_cpu
        if len(rows) < FEW_ROWS and not self.training:
            rewards = self._row_by_row(rows)
        else:
            rewards = self._one_by_one(rows) if fusable and large else self._together(rows)
        rewards = rewards.view(self._layers[0][0].shape[0], *features.shape[:-1])
        return rewards.tanh() if config.bounded else rewards

    def _row_by_row(self, rows: th.Tensor) -> th.Tensor:
        """Values are ``(members, rows, units)``: for an env's step, that order is three times as fast."""
        values = rows.expand(self._layers[0][0].shape[0], -1, -1)
        for depth, (weight, bias) in enumerate(self._layers):
            values = _ACTIVATIONS[self.config.activation](values) if depth else values
            values = th.baddbmm(bias.unsqueeze(1), values, weight.mT)
        return values

    def _one_by_one(self, rows: th.Tensor) -> th.Tensor:
        members = zip(*(parameter.unbind() for layer in self._layers for parameter in layer))
        blocks, slope = rows.tensor_split(math.ceil(len(rows) / BLOCK_ROWS)), _SLOPES[self.config.activation]
        return th.cat([relu_mlp(block, own, bf16=not self.exact, slope=slope) for own in members for block in blocks])

    def _together(self, rows: th.Tensor) -> th.Tensor:
        """Values are ``(members, units, rows)``: one product then serves the first layer of all members."""
        config, (weight, bias) = self.config, self._layers[0]
        # The first layer stays in fp32: bf16 would round a position in metres to millimetres.
        values = linear(weight.flatten(0, 1), rows).add_(bias.view(-1, 1))
        if not self.exact and config.hidden and values.numel() >= MANY_VALUES and has_bf16(rows.device):
            values = values.bfloat16()
        for weight, bias in self._layers[1:]:
            values = _ACTIVATIONS[config.activation](values)
            if config.dropout:
                values = nn.functional.dropout(values, config.dropout, self.training)
            if weight.dtype is not values.dtype:
                weight, bias = weight.bfloat16(), bias.bfloat16()
            values = th.baddbmm(bias.unsqueeze(2), weight, values.view(weight.shape[0], weight.shape[2], -1))
        return values.float()

    def input_weights(self) -> th.Tensor:
        return self._layers[0][0]
