"""One run of a grid, from its settings to its result."""

import copy
import dataclasses
import inspect
import platform
import time
from collections.abc import Sequence
from contextlib import closing
from importlib import metadata
from typing import Any

import gymnasium as gym
import numpy as np
import stable_baselines3
import torch as th
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from sb3_pref import PreferenceRewardWrapper, QueryCallback, RelabelingReplayBuffer, policies
from sb3_pref.benchmark.evaluation import CurveCallback, LatestValues, play
from sb3_pref.benchmark.folder import Result
from sb3_pref.benchmark.grid import BASELINE, Run
from sb3_pref.compute.products import has_bf16
from sb3_pref.errors import SettingError
from sb3_pref.parts import import_named, unknown

ALGORITHMS = {
    **{name.lower(): f"stable_baselines3.{name}" for name in ("SAC", "TD3", "DDPG", "DQN", "PPO", "A2C")},
    **{name.lower(): f"sb3_contrib.{name}" for name in ("TQC", "QRDQN", "CrossQ", "TRPO", "RecurrentPPO")},
}
FAST_POLICIES = {"sac": "FastSACPolicy", "td3": "FastTD3Policy", "ddpg": "FastTD3Policy", "tqc": "FastTQCPolicy"}
RECORDED_PACKAGES = ("sb3_pref", "sb3_contrib", "gymnasium", "numpy", "mujoco", "metaworld", "dm_control")
SET_BY_THE_GRID = {"env", "seed", "replay_buffer_class", "replay_buffer_kwargs"}


def check(runs: Sequence[Run]) -> None:
    """Refuse what would fail on any machine, before hours are spent on the rest."""
    for run in {(run.task, run.method, run.teacher): run for run in runs}.values():
        try:
            _check_env_id(run.env)
            _algorithm(run)
            if run.method != BASELINE and QueryCallback(**run.callback).teacher.needs_folder:  # type: ignore[arg-type]
                raise SettingError("A grid runs unattended, so its teachers must be scripted.")
        except SettingError as error:
            raise SettingError(f"Task {run.task}, method {run.method}: {error}") from None


def _check_env_id(env_id: str) -> None:
    try:
        if ":" not in env_id:  # "module:id" is registered by importing the module, where the run takes place
            gym.spec(env_id)
    except gym.error.Error as error:
        raise SettingError(f"{error} For an env of your own, write module:id.") from None


def _algorithm(run: Run) -> type[BaseAlgorithm]:
    if "." not in run.algo and run.algo not in ALGORITHMS:
        raise unknown("algo", run.algo, ALGORITHMS)
    algorithm = import_named(ALGORITHMS.get(run.algo, run.algo))
    known = inspect.signature(algorithm).parameters.keys() - SET_BY_THE_GRID
    known |= {"noise_std"} if "action_noise" in known else set()
    for name in run.hyperparams.keys() - known:
        raise unknown(f"{run.algo} hyperparameter", name, known)
    return algorithm


def _arguments(run: Run, env: VecEnv) -> dict[str, Any]:
    """The algorithm's arguments, with objects in place of the plain values that name them."""
    arguments: dict[str, Any] = {"policy": "MlpPolicy", **copy.deepcopy(run.hyperparams)}
    if "policy" not in run.hyperparams and run.algo in FAST_POLICIES:
        arguments["policy"] = getattr(policies, FAST_POLICIES[run.algo])
    for group in (arguments, arguments.get("policy_kwargs") or {}):
        for name, value in group.items():
            if isinstance(value, str) and value.startswith("lin_"):
                group[name] = LinearSchedule(float(value.removeprefix("lin_")), 0.0, 1.0)
            elif isinstance(value, str) and "." in value and name.endswith(("policy", "_fn", "_class")):
                group[name] = import_named(value)
    if isinstance(arguments.get("train_freq"), list):
        arguments["train_freq"] = tuple(arguments["train_freq"])
    if "noise_std" in arguments:
        spread = np.full(env.action_space.shape or (), arguments.pop("noise_std"))
        arguments["action_noise"] = NormalActionNoise(0 * spread, spread)
    return arguments


def _model(run: Run, env: VecEnv) -> BaseAlgorithm:
    algorithm, arguments = _algorithm(run), _arguments(run, env)
    if run.method != BASELINE:
        env = PreferenceRewardWrapper(env)
        if issubclass(algorithm, OffPolicyAlgorithm):
            n_steps = {"n_steps": arguments.pop("n_steps", 1)}
            arguments |= {"replay_buffer_class": RelabelingReplayBuffer, "replay_buffer_kwargs": n_steps}
    if run.normalize:
        env = VecNormalize(env, norm_reward=run.normalize is True, gamma=arguments.get("gamma", 0.99))
    return algorithm(env=env, seed=run.seed, **arguments)


def _make_env(run: Run) -> gym.Env:
    env = gym.make(run.env, **run.env_kwargs)  # type: ignore[arg-type]
    if env.spec is None or env.spec.max_episode_steps is None:
        raise SettingError(f"An episode of {run.env} might never end. Add 'max_episode_steps' to its env_kwargs.")
    return env


def _random_return(run: Run, env: gym.Env) -> float:
    env.action_space.seed(run.seed)
    return play(env, lambda *_: (env.action_space.sample(), None), run.evaluation.final_episodes, run.seed)[0]


def _versions(device: th.device) -> dict[str, str]:
    found = {name: package.version for name in RECORDED_PACKAGES for package in metadata.distributions(name=name)}
    core = {"python": platform.python_version(), "torch": str(th.__version__), "sb3": stable_baselines3.__version__}
    return {**core, **found, "device": f"{platform.machine()} {device}{' with bf16' * has_bf16(device)}"}


def train(run: Run) -> Result:
    """Carry out one run in this process."""
    started, latest = time.perf_counter(), LatestValues()
    with closing(_make_env(run)) as evaluation_env:
        env = make_vec_env(lambda: _make_env(run), run.n_envs, run.seed)
        model, curve = _model(run, env), CurveCallback(run, evaluation_env, latest)
        model.set_logger(Logger(None, [latest]))
        asker = None if run.method == BASELINE else QueryCallback(**run.callback)  # type: ignore[arg-type]
        model.learn(run.steps, [asker, curve] if asker else curve)
        returns = [round(value, 2) for value in env.env_method("get_episode_rewards", indices=0)[0]]
        env.close()
        return Result(
            run=run,
            curve=curve.curve,
            training_returns=returns,
            random_return=None if asker else _random_return(run, evaluation_env),
            answers=len(asker.dataset) if asker else None,
            preset=dataclasses.asdict(asker.method) if asker else None,
            seconds=round(time.perf_counter() - started, 1),
            versions=_versions(model.device),
        )
