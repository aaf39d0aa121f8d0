"""SB3's actors and critics, with the same modules and parameters and a faster way of evaluating them."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import torch as th
from stable_baselines3.common.policies import ContinuousCritic
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.sac import policies as sac
from stable_baselines3.td3 import policies as td3
from torch import nn

from sb3_pref.compute.mlp import relu_mlp

SQUASH_EPSILON = 1e-6  # as in SB3's squashed Gaussian


def _parameters_of(modules: Iterable[Any]) -> list[Any]:
    # A tenth of the cost of Module.parameters(), which builds a name for each.
    return [parameter for module in modules for parameter in module._parameters.values()]


def _is_relu_network(layers: Iterable[nn.Module]) -> bool:
    """Whether :func:`relu_mlp` computes these layers. Any others go through SB3's own code."""
    kinds = {type(layer) for layer in layers}
    return nn.ReLU in kinds and kinds <= {nn.Linear, nn.LayerNorm, nn.ReLU}


class FastGaussianActor(sac.Actor):
    """The actor of SAC and TQC. It draws the same noise as SB3's, and builds no distribution object."""

    def __init__(self, *args: Any, bf16: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.bf16 = bf16
        self._is_fast = _is_relu_network(self.latent_pi) and not self.use_sde

    def get_action_dist_params(self, obs: PyTorchObs) -> tuple[th.Tensor, th.Tensor, dict[str, th.Tensor]]:
        if not self._is_fast:
            return super().get_action_dist_params(obs)
        features = self.extract_features(obs, self.features_extractor)
        both_heads = map(th.cat, zip(_parameters_of([self.mu]), _parameters_of([self.log_std])))
        mean, log_std = relu_mlp(features, [*_parameters_of(self.latent_pi), *both_heads], bf16=self.bf16).chunk(2, 1)
        return mean, log_std.contiguous().clamp(sac.LOG_STD_MIN, sac.LOG_STD_MAX), {}

    def forward(self, obs: PyTorchObs, deterministic: bool = False) -> th.Tensor:
        if not self._is_fast:
            return super().forward(obs, deterministic)
        mean, log_std, _ = self.get_action_dist_params(obs)
        if not deterministic:
            mean = mean.addcmul(log_std.exp(), th.randn_like(log_std))
        return mean.tanh()

    def action_log_prob(self, obs: PyTorchObs) -> tuple[th.Tensor, th.Tensor]:
        if not self._is_fast:
            return super().action_log_prob(obs)
        mean, log_std, _ = self.get_action_dist_params(obs)
        noise = th.randn_like(log_std)
        actions = mean.addcmul(log_std.exp(), noise).tanh()
        of_noise = noise.square().add_(math.log(2 * math.pi)).mul_(-0.5)
        return actions, (of_noise - log_std - (1 - actions * actions + SQUASH_EPSILON).log()).sum(dim=1)


class FastDeterministicActor(td3.Actor):
    """The actor of TD3 and DDPG."""

    def __init__(self, *args: Any, bf16: bool = True, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.bf16 = bf16
        self._is_fast = _is_relu_network(list(self.mu)[:-1])

    def forward(self, obs: th.Tensor) -> th.Tensor:
        if not self._is_fast:
            return super().forward(obs)
        features = self.extract_features(obs, self.features_extractor)
        return relu_mlp(features, _parameters_of(self.mu), bf16=self.bf16).tanh()


class FastCriticMixin:
    """Evaluates a critic's ``q_networks``.

    Actions that carry a gradient come from the actor, whose loss must not train the critic. SB3 computes the critic's
    weight gradients in that pass and throws them away; here they are never computed.
    """

    q_networks: list[Any]
    share_features_extractor: bool
    features_extractor: Any
    extract_features: Any

    def __init__(self, *args: Any, bf16: bool = True, layer_norm: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.bf16, self.layer_norm = bf16, layer_norm
        if layer_norm:
            for network in self.q_networks:
                for position in range(len(network) - 2, 0, -2):  # before each activation
                    network.insert(position, nn.LayerNorm(network[position - 1].out_features))
                network._modules = dict(sorted(network._modules.items(), key=lambda item: int(item[0])))
        self._is_fast = _is_relu_network(self.q_networks[0])

    def parameters(self, recurse: bool = True) -> Iterator[nn.Parameter]:
        # SB3 walks the parameters of both critics at every update.
        if recurse and self._is_fast and type(self.features_extractor) is FlattenExtractor:
            return iter(_parameters_of(layer for network in self.q_networks for layer in network))
        return super().parameters(recurse)  # type: ignore[misc]

    def _values(self, obs: PyTorchObs, actions: th.Tensor, networks: list[nn.Sequential]) -> tuple[th.Tensor, ...]:
        frozen = actions.requires_grad
        with th.set_grad_enabled(th.is_grad_enabled() and not (frozen or self.share_features_extractor)):
            features = self.extract_features(obs, self.features_extractor)
        inputs = th.cat([features, actions], dim=1)
        if not self._is_fast:
            return tuple(network(inputs) for network in networks)
        return tuple(relu_mlp(inputs, _parameters_of(net), self.layer_norm, self.bf16, frozen) for net in networks)


class FastCritic(FastCriticMixin, ContinuousCritic):
    """The critics of SAC, TD3 and DDPG."""

    def forward(self, obs: th.Tensor, actions: th.Tensor) -> tuple[th.Tensor, ...]:
        return self._values(obs, actions, self.q_networks)

    def q1_forward(self, obs: th.Tensor, actions: th.Tensor) -> th.Tensor:
        return self._values(obs, actions, self.q_networks[:1])[0]
