"""The VecEnv wrapper that swaps the env's reward for the learned one."""

from collections import deque
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from sb3_pref.data import Layout, Transitions
from sb3_pref.data.observations import Observations, by_key, map_observations
from sb3_pref.data.recent import RecentEpisodes
from sb3_pref.errors import WiringError
from sb3_pref.online import agent, wiring
from sb3_pref.online.buffer import RelabelingReplayBuffer
from sb3_pref.online.known import KnownReward
from sb3_pref.online.signal import CONTEXTS, KNOWN, TRUE_END, RewardSignal, finite
from sb3_pref.parts import Spec
from sb3_pref.presets import PRESETS
from sb3_pref.rewards import RewardModel

RETURN_KINDS = ("true", "learned", "known", "intrinsic")


class PreferenceRewardWrapper(VecEnvWrapper):
    """Gives the learner the learned reward in place of the env's. Put it inside ``VecNormalize``.

    Until a callback binds it, it passes the env's reward through for evaluation, and refuses to be trained on.

    :param env: a VecEnv, or a Gymnasium env to be vectorised and monitored
    :param reward_model: a frozen reward, or the path of a saved one. It needs no callback.
    :param known_reward: a term to add: a function ``(observations, actions, next_observations) -> (n,)``,
        ``{"info": {"key": ..., "weight": ...}}``, or ``{"env": {"weight": ...}}`` for the env's own reward
    """

    def __init__(
        self, env: VecEnv | gym.Env, reward_model: RewardModel | str | Path | None = None, known_reward: Spec = None
    ) -> None:
        super().__init__(wiring.monitored(env, type(self)))
        self.known_reward = KnownReward.make_optional(known_reward)
        self.frozen_reward = RewardModel.load(reward_model) if isinstance(reward_model, str | Path) else reward_model
        self.reward_signal: RewardSignal | None = None
        if self.frozen_reward is not None:
            wiring.check_reward_fits(self.frozen_reward, self.step_layout)
            self.reward_signal = RewardSignal(self.frozen_reward)
        self.recent_episodes: RecentEpisodes | None = None
        #: One row per finished episode, one column for each of ``RETURN_KINDS``.
        self.finished_returns: deque[np.ndarray] = deque(maxlen=100)
        self._returns = np.zeros((len(RETURN_KINDS), self.num_envs))
        self._observations: Observations = None
        self._bound_run: tuple[int, float] | None = None
        self._watching = True

    @property
    def step_layout(self) -> Layout:
        return Layout.of_spaces(self.observation_space, self.action_space)

    def bind(self, model: BaseAlgorithm, signal: RewardSignal, changes: bool) -> None:
        """Feed ``signal`` to this call of ``model.learn``.

        :param changes: whether rewards will change after they are given, so that a buffer must follow
        """
        wiring.check_learner(model, self)
        if signal.shift and model.gamma >= 1:  # type: ignore[attr-defined]
            raise WiringError("With gamma=1 a reward shift changes the best policy. Lower gamma, or drop the shift.")
        signal.discount, signal.replayed = model.gamma, isinstance(model, OffPolicyAlgorithm)  # type: ignore[attr-defined]
        if isinstance(model, OffPolicyAlgorithm) and (
            changes or isinstance(model.replay_buffer, RelabelingReplayBuffer)
        ):
            agent.relabeling_buffer(model).bind(signal, wiring.inner_view(model, self), self.known_reward is not None)
        frozen = self.frozen_reward
        if frozen is not None and frozen.is_centred and not (model.num_timesteps or agent.has_trained(model)):
            agent.raise_expectations(model, PRESETS["default"].optimism)
        self.reward_signal, self._bound_run, self._watching = signal, (id(model), model.start_time), False

    def release(self) -> None:
        """A callback's run is over. Whoever trains next is checked afresh."""
        self._bound_run, self._watching = None, True

    def _check_for_learner(self) -> None:
        model = wiring.learner_on(self)
        if model is None:
            return
        if self._bound_run != (id(model), model.start_time):
            if self.reward_signal is None or self.reward_signal.model is None:
                raise WiringError(
                    f"{type(model).__name__} is training on a PreferenceRewardWrapper that has no reward to give. "
                    "Pass callback=QueryCallback(teacher=...) to learn(), or give the wrapper a reward_model."
                )
            self.bind(model, RewardSignal(self.reward_signal.model), changes=False)
        self._watching = False

    def reset(self) -> VecEnvObs:
        observations = self.venv.reset()
        self._observations, self._watching = map_observations(np.array, observations), True
        self._returns[:] = 0
        if self.recent_episodes is not None:
            self.recent_episodes.cut()
        for scale in self.reward_signal.bonuses if self.reward_signal else ():
            scale.bonus.cut()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        if self._watching:
            self._check_for_learner()
        if self._observations is None:
            raise WiringError(
                "PreferenceRewardWrapper was stepped before reset(). Wrap the env before the model gets it."
            )
        self._actions = np.array(actions).reshape(self.num_envs, *self.action_space.shape or ())
        self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        observations, env_rewards, dones, infos = self.venv.step_wait()
        previous, self._observations = self._observations, map_observations(np.array, observations)
        signal = self.reward_signal
        if signal is None:
            return observations, env_rewards, dones, infos
        step, env_rewards = self._transitions(previous, dones, infos), np.array(env_rewards)
        if self.recent_episodes is not None:
            self.recent_episodes.add(step, env_rewards, dones, infos)
        signal.steps += self.num_envs
        learned, known = signal.learned(step), self._known(step, env_rewards, infos, signal.keeps_env_reward)
        intrinsic, contexts = signal.intrinsic(step, dones)
        if contexts:
            infos[0][CONTEXTS] = contexts
        self._tally((env_rewards, learned, known, intrinsic), dones)
        return observations, learned + known + intrinsic + signal.shifts(step.terminated), dones, infos

    def _transitions(self, previous: Observations, dones: np.ndarray, infos: list[dict[str, Any]]) -> Transitions:
        reached, terminated = self._observations, np.zeros(self.num_envs, bool)
        if dones.any():
            reached = map_observations(np.array, reached)
            for env in np.flatnonzero(dones):
                terminated[env] = not infos[env].get("TimeLimit.truncated", False)
                if (end := infos[env].get("terminal_observation")) is not None:
                    # Outer wrappers edit theirs, and VecNormalize clips it.
                    infos[env][TRUE_END] = map_observations(np.array, end)
                    for key, values in by_key(reached).items():
                        values[env] = by_key(end)[key]
        return Transitions(previous, self._actions, reached, terminated)

    def _known(
        self, step: Transitions, env_rewards: np.ndarray, infos: list[dict[str, Any]], with_env_reward: bool
    ) -> np.ndarray | float:
        terms = [finite(env_rewards, "The env's reward", step)] if with_env_reward else []
        if self.known_reward is not None:
            terms.append(finite(self.known_reward(step, env_rewards, infos), "known_reward", step))
        if not terms:
            return 0.0
        known = np.sum(terms, axis=0)
        for info, value in zip(infos, known):
            info[KNOWN] = value
        return known

    def _tally(self, rewards: tuple, dones: np.ndarray) -> None:
        for total, reward in zip(self._returns, rewards):
            total += reward
        if dones.any():
            self.finished_returns.extend(self._returns.T[dones])
            self._returns[:, dones] = 0
