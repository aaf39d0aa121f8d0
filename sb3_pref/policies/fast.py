"""The policy classes for SB3's own algorithms."""

from typing import Any, ClassVar

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, CombinedExtractor, FlattenExtractor
from stable_baselines3.sac.policies import SACPolicy
from stable_baselines3.td3.policies import TD3Policy
from torch import nn

from sb3_pref.compute.adam import LeanAdam
from sb3_pref.policies.networks import FastCritic, FastDeterministicActor, FastGaussianActor


class FastPolicyMixin:
    """Makes one of SB3's actor-critic policies build the fast networks.

    :param bf16: whether hidden layers may use bfloat16 while training, where the hardware has it
    :param layer_norm: whether the critics normalise each hidden layer. The stock policy has no such critics, so then
        only the actor's weights load into it.
    """

    actor_class: ClassVar[type]
    critic_class: ClassVar[type]
    optimizer_class: type[th.optim.Optimizer]

    def __init__(
        self, observation_space: spaces.Space, *args: Any, bf16: bool = True, layer_norm: bool = False, **kwargs: Any
    ) -> None:
        self.bf16, self.layer_norm = bf16, layer_norm
        if isinstance(observation_space, spaces.Dict):
            kwargs.setdefault("features_extractor_class", CombinedExtractor)
        super().__init__(observation_space, *args, **kwargs)  # type: ignore[call-arg]

    def _build(self: Any, lr_schedule: Any) -> None:
        if self.optimizer_class is th.optim.Adam:
            self.optimizer_class = LeanAdam
        super()._build(lr_schedule)  # type: ignore[misc]

    def make_actor(self: Any, features_extractor: BaseFeaturesExtractor | None = None) -> Any:
        kwargs = self._update_features_extractor(self.actor_kwargs, features_extractor)
        return self.actor_class(**kwargs, bf16=self.bf16).to(self.device)

    def make_critic(self: Any, features_extractor: BaseFeaturesExtractor | None = None) -> Any:
        kwargs = self._update_features_extractor(self.critic_kwargs, features_extractor)
        return self.critic_class(**kwargs, bf16=self.bf16, layer_norm=self.layer_norm).to(self.device)

    def predict(self, *args: Any, **kwargs: Any) -> Any:
        actions, state = super().predict(*args, **kwargs)  # type: ignore[misc]
        if np.isnan(actions).any():  # stands in for the argument checks of torch's distributions
            raise ValueError("The actor's output is NaN: an observation is not finite, or training has diverged.")
        return actions, state

    def set_training_mode(self: Any, mode: bool) -> None:
        # SB3 flips the mode of every module twice a step. No layer of a plain ReLU network reads it.
        if self.features_extractor_class is FlattenExtractor and self.activation_fn is nn.ReLU:
            for module in (self, self.actor, self.critic):
                vars(module)["training"] = mode
        else:
            super().set_training_mode(mode)  # type: ignore[misc]

    def _get_constructor_parameters(self) -> dict[str, Any]:
        stock = super()._get_constructor_parameters()  # type: ignore[misc]
        return {**stock, "bf16": self.bf16, "layer_norm": self.layer_norm}


class FastSACPolicy(FastPolicyMixin, SACPolicy):
    """A faster ``"MlpPolicy"`` for SAC. Takes the same ``policy_kwargs``, and those of :class:`FastPolicyMixin`."""

    actor_class = FastGaussianActor
    critic_class = FastCritic


class FastTD3Policy(FastPolicyMixin, TD3Policy):
    """A faster ``"MlpPolicy"`` for TD3 and DDPG. Takes the same arguments, and those of :class:`FastPolicyMixin`."""

    actor_class = FastDeterministicActor
    critic_class = FastCritic
