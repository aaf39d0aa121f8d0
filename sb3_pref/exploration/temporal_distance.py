"""A learned, one-way distance: how many steps it takes to get from one state to another."""

from collections.abc import Sequence

import numpy as np
import torch as th
from stable_baselines3.common.torch_layers import create_mlp
from torch import nn
from torch.nn.functional import cross_entropy

from sb3_pref.compute.seeding import private_torch_rng
from sb3_pref.exploration.base import Standardizer

EMBEDDING, BATCH = 32, 64


def quasimetric(start: th.Tensor, goal: th.Tensor) -> th.Tensor:
    """The distance between embeddings, whose first half counts one way only. It obeys the triangle inequality."""
    one_way, both_ways = (start - goal).chunk(2, dim=-1)
    return one_way.amax(-1).clamp(min=0) + (both_ways.square().sum(-1) + 1e-8).sqrt()


class TemporalDistance:
    """Learns to tell which state followed which, by a two-way contrastive loss.

    :param discount: a positive pair lies k steps apart with probability proportional to ``discount**k``
    """

    def __init__(
        self, n_inputs: int, rng: np.random.Generator, device: th.device, learning_rate: float, discount: float = 0.99
    ) -> None:
        self._rng, self._device, self._discount = rng, device, discount
        self._standardizer = Standardizer(epsilon=1e-8)
        with private_torch_rng(rng):
            # The last output is how likely a state is to be reached at all, which the distance need not explain.
            self._network = nn.Sequential(*create_mlp(n_inputs, EMBEDDING + 1, [64, 64])).to(device)
        self._optimizer = th.optim.Adam(self._network.parameters(), learning_rate, fused=True)

    @th.no_grad()
    def embed(self, states: np.ndarray) -> th.Tensor:
        return self._network(self._standardizer(states, self._device))[:, :-1]

    @th.enable_grad()
    def fit(self, episodes: Sequence[np.ndarray], n_steps: int) -> None:
        """Train on the states of some episodes, each of at least two."""
        states = np.concatenate(episodes)
        self._standardizer.update(states)
        inputs = self._standardizer(states, self._device)
        steps_left = np.concatenate([np.arange(len(episode))[::-1] for episode in episodes])
        targets = th.arange(BATCH, device=self._device)
        for starts in self._rng.choice(np.flatnonzero(steps_left), (n_steps, BATCH)):
            # A geometric delay, folded into what is left of the episode, is geometric on that range.
            goals = starts + 1 + (self._rng.geometric(1 - self._discount, BATCH) - 1) % steps_left[starts]
            start, goal = self._network(inputs[np.concatenate([starts, goals])]).chunk(2)
            logits = goal[:, -1] - quasimetric(start[:, None, :-1], goal[None, :, :-1])
            self._optimizer.zero_grad()
            ((cross_entropy(logits, targets) + cross_entropy(logits.T, targets)) / 2).backward()
            self._optimizer.step()
