"""Random network distillation."""

import numpy as np
import torch as th
from pydantic import PositiveFloat, PositiveInt
from stable_baselines3.common.torch_layers import create_mlp
from torch import nn

from sb3_pref.compute.seeding import private_torch_rng
from sb3_pref.data import Transitions
from sb3_pref.exploration.base import Reservoir, StateBonus, Task
from sb3_pref.parts import settings


def _orthogonal_mlp(n_inputs: int, width: int, n_hidden: int) -> nn.Sequential:
    network = nn.Sequential(*create_mlp(n_inputs, width, [width] * n_hidden))
    for layer in network:
        if isinstance(layer, nn.Linear):
            nn.init.orthogonal_(layer.weight, gain=2**0.5)
            nn.init.zeros_(layer.bias)
    return network


@settings
class Rnd(StateBonus, name="rnd"):
    """Pays for the error of a network that learns to copy a fixed random one on the states seen.

    :param gradient_steps: per update, each on 256 of the stored states
    :param memory: the size of the stored sample of all states. Trained on the newest alone, the predictor would forget
        the others, and pay for going back to them.
    """

    width: PositiveInt = 64
    learning_rate: PositiveFloat = 1e-3
    gradient_steps: PositiveInt = 8
    memory: PositiveInt = 10_000

    def open(self, task: Task) -> None:
        super().open(task)
        self._seen = Reservoir(self.memory, task.rng)

    def learn(self, states: np.ndarray) -> None:
        device = self.task.device
        self._seen.add(states)
        if self.revision == 0:
            with private_torch_rng(self.task.rng):
                self.target = _orthogonal_mlp(states.shape[1], self.width, 1).requires_grad_(False).to(device)
                self.predictor = _orthogonal_mlp(states.shape[1], self.width, 3).to(device)
            self._optimizer = th.optim.Adam(self.predictor.parameters(), self.learning_rate, fused=True)
        for _ in range(self.gradient_steps):
            self._optimizer.zero_grad()
            self._errors(self.task.rng.choice(self._seen.states, 256)).mean().backward()
            self._optimizer.step()

    def _errors(self, states: np.ndarray) -> th.Tensor:
        inputs = self.standardizer(states, self.task.device)
        return (self.predictor(inputs) - self.target(inputs)).square().mean(1)

    @th.no_grad()
    def score(self, steps: Transitions, context: np.ndarray | None) -> np.ndarray:
        return self._errors(self.states(steps)).cpu().numpy()
