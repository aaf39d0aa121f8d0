"""All that we do to the user's model object. ``tests/online/test_agent.py`` notices when SB3 changes under it."""

from contextlib import ExitStack
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch as th
from stable_baselines3 import TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import DictReplayBuffer, NStepReplayBuffer, ReplayBuffer
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.save_util import load_from_zip_file, recursive_getattr
from torch import nn

from sb3_pref.compute.seeding import private_torch_rng
from sb3_pref.errors import WiringError
from sb3_pref.online.buffer import RelabelingReplayBuffer

#: The most steps over which a new critic's optimism adds up.
MAX_HORIZON = 100


def has_trained(model: BaseAlgorithm) -> bool:
    return model._n_updates > 0


def steps_left(model: BaseAlgorithm) -> int:
    return model._total_timesteps - model.num_timesteps


def relabeling_buffer(model: OffPolicyAlgorithm) -> RelabelingReplayBuffer:
    """The model's buffer, made to agree with the model. A loaded model has a stock one, which is converted."""
    buffer: Any = model.replay_buffer
    was_loaded = has_trained(model) or model._episode_num > 0 or hasattr(model, "relabeled_steps")
    is_stock = type(buffer) in (ReplayBuffer, DictReplayBuffer, NStepReplayBuffer)
    if not isinstance(buffer, RelabelingReplayBuffer) and not (is_stock and was_loaded):
        raise WiringError(
            f"{type(buffer).__name__} would keep giving {type(model).__name__} outdated rewards. "
            "Build the model with replay_buffer_class=RelabelingReplayBuffer."
        )
    own_steps, own_gamma = getattr(buffer, "n_steps", 1), getattr(buffer, "gamma", None)
    n_steps = max(own_steps, model.n_steps, getattr(model, "relabeled_steps", 1) if is_stock else 1)
    if {own_steps, model.n_steps} - {1, n_steps} or (n_steps > 1 and own_gamma not in (None, model.gamma)):
        raise WiringError(
            f"The buffer has n_steps={own_steps} and gamma={own_gamma}, but the model {model.n_steps} and "
            f"{model.gamma}. Give only n_steps in replay_buffer_kwargs: the buffer takes the model's gamma."
        )
    if n_steps > 1 and buffer.optimize_memory_usage:
        raise WiringError("SB3 has no n-step returns with optimize_memory_usage=True. Switch one of them off.")
    if is_stock or n_steps != own_steps:
        buffer.__class__ = RelabelingReplayBuffer.variant(buffer.observation_space, n_steps)
    buffer.n_steps, buffer.gamma = n_steps, model.gamma
    # Saved agents must load without this package, so they name no class of ours: only a plain number. In the
    # model's own n_steps, it would make SB3 warn falsely when RL Zoo loads the agent with our buffer class.
    model.replay_buffer_class, model.relabeled_steps = None, n_steps  # type: ignore[attr-defined]
    model.replay_buffer_kwargs = {k: v for k, v in model.replay_buffer_kwargs.items() if k not in ("n_steps", "gamma")}
    return buffer


def skip_warm_up(model: BaseAlgorithm) -> None:
    """A trained agent acts by its policy from the first step, not at random."""
    if isinstance(model, OffPolicyAlgorithm):
        model.learning_starts = 0


def critic_is_policy(model: BaseAlgorithm) -> bool:
    """True for DQN and its like, where a new critic means new behaviour."""
    return isinstance(model, OffPolicyAlgorithm) and not hasattr(model.policy, "make_critic")


def reset_critic(model: BaseAlgorithm, rng: np.random.Generator) -> None:
    """Give the value networks new weights and a new optimiser state, in place: the model holds aliases to them."""
    policy: Any = model.policy
    with private_torch_rng(rng, model.device):
        if not isinstance(model, OffPolicyAlgorithm):
            _reset_value_function(policy)
            return
        if critic_is_policy(model):
            name = "quantile_net" if hasattr(policy, "quantile_net") else "q_net"
            weights, optimizer = getattr(policy, f"make_{name}")().state_dict(), policy.optimizer
        else:
            name, optimizer = "critic", policy.critic.optimizer
            weights = policy.make_critic(features_extractor=None).state_dict()
            if policy.share_features_extractor:
                weights = {key: value for key, value in weights.items() if not key.startswith("features_extractor.")}
    for network in (getattr(policy, name), getattr(policy, f"{name}_target", None)):
        if network is not None:
            network.load_state_dict(network.state_dict() | weights)
    optimizer.state.clear()


def raise_expectations(model: BaseAlgorithm, reward: float) -> None:
    """Make the new critics of TD3 or DDPG expect ``reward`` at every step, so that untried actions look good.

    These learners have no entropy term. On a reward centred on zero they often settle on the first extreme action.
    Where episodes terminate this would favour staying alive, and the reward is not centred anyway.
    """
    buffer: Any = getattr(model, "replay_buffer", None)
    if not isinstance(model, TD3) or (buffer.dones > buffer.timeouts)[: buffer.size()].any():
        return
    normalizer = model.get_vec_normalize_env()
    # VecNormalize gives whole returns the spread that single rewards have otherwise.
    horizon = 1 if normalizer is not None and normalizer.norm_reward else 1 / max(1 - model.gamma, 1 / MAX_HORIZON)
    for critic in (model.critic, model.critic_target):
        for network in critic.q_networks:
            *_, head_bias = network.parameters()
            head_bias.data += reward * horizon


def _reset_value_function(policy: Any) -> None:
    gains = {policy.mlp_extractor.value_net: 2**0.5, policy.value_net: 1.0}
    for network in (*gains, getattr(policy, "lstm_critic", None) or nn.Identity()):
        for layer in network.modules():
            if isinstance(layer, nn.Linear | nn.LSTM):
                layer.reset_parameters()
            if policy.ortho_init and network in gains:
                policy.init_weights(layer, gains[network])
        for parameter in network.parameters():
            policy.optimizer.state.pop(parameter, None)


def catch_up(model: BaseAlgorithm, n_updates: int, critic_only: bool) -> None:
    """Train an off-policy learner on what it has stored, without new steps."""
    if not isinstance(model, OffPolicyAlgorithm) or not n_updates or not model.replay_buffer.size():  # type: ignore[union-attr]
        return
    with ExitStack() as undo:
        if critic_only and not critic_is_policy(model):
            actor: Any = model.policy.actor
            undo.callback(actor.load_state_dict, deepcopy(actor.state_dict()))  # batch statistics move regardless
            # A learning rate of zero would not do: train() sets it anew.
            for optimizer in filter(None, (actor.optimizer, getattr(model, "ent_coef_optimizer", None))):
                optimizer.step = lambda: None
                undo.callback(delattr, optimizer, "step")
        model.train(gradient_steps=n_updates, batch_size=model.batch_size)
    model.policy.set_training_mode(False)


def renew_reward_normalizer(model: BaseAlgorithm) -> None:
    """VecNormalize never forgets the scale of an earlier reward."""
    if (normalizer := model.get_vec_normalize_env()) is not None:
        normalizer.ret_rms, normalizer.returns = RunningMeanStd(shape=()), np.zeros_like(normalizer.returns)


class Hold:
    """Keeps a policy as it was while there is no reward worth learning from."""

    def __init__(self, model: BaseAlgorithm) -> None:
        self._model, self._weights = model, deepcopy(model.policy.state_dict())
        self._n_updates = model._n_updates

    def restore(self) -> None:
        if self._model._n_updates != self._n_updates:
            self._model.policy.load_state_dict(self._weights)
            self._n_updates = self._model._n_updates


def continue_from(model: BaseAlgorithm, agent_file: Path, counters: dict[str, int]) -> None:
    """Load a saved agent's networks, optimisers and counters into ``model``, unpickling nothing."""
    _, parameters, variables = load_from_zip_file(agent_file, load_data=False, device=model.device)
    model.set_parameters(parameters)
    with th.no_grad():
        for name, value in (variables or {}).items():
            if value is not None:
                recursive_getattr(model, name).copy_(value)
    vars(model).update({name: int(counters[name]) for name in read_counters(model)})
    model._num_timesteps_at_start = model.num_timesteps


def read_counters(model: BaseAlgorithm) -> dict[str, int]:
    return {name: int(getattr(model, name)) for name in ("num_timesteps", "_n_updates", "_episode_num")}
