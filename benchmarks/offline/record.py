"""Record the offline benchmark's datasets: ``python -m benchmarks.offline.record [NAME ...]``."""

import os
import sys
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path

import gymnasium as gym
import numpy as np
from scipy.stats import norm
from stable_baselines3 import SAC

from sb3_pref.data import Segment
from sb3_pref.data.trajectories import LOG_PROBS, Trajectories
from sb3_pref.envs import register_envs
from sb3_pref.policies import FastSACPolicy

FOLDER = Path(os.environ.get("SB3_PREF_DATASETS", Path.home() / ".cache" / "sb3_pref" / "datasets"))
NOISE_LEVELS = (0.2, 0.5, 1.0)
OTHER_EXPERTS = ("window-close", "faucet-open", "door-close")
#: The observation entry that holds the angular speed of Reacher's shoulder.
SHOULDER_SPEED = 6
TRAINING_SPEEDS = (-8, -6, -4, -2, 0, 2, 4, 6, 8)


def noisy_episode(env: gym.Env, policy: Callable, noise: float, rng: np.random.Generator) -> Segment:
    """One episode of ``policy`` plus Gaussian noise. As in PPO, the log-density is that of the unclipped action."""
    low, high = env.action_space.low, env.action_space.high
    states, actions, rewards, offsets = [env.reset(seed=int(rng.integers(2**31)))[0]], [], [], []
    terminated = truncated = False
    while not (terminated or truncated):
        offsets.append(rng.normal(0, noise, low.shape))
        actions.append((np.clip(policy(states[-1].copy()), low, high) + offsets[-1]).clip(low, high).astype(np.float32))
        state, reward, terminated, truncated, _ = env.step(actions[-1])
        states.append(state)
        rewards.append(reward)
    info = {LOG_PROBS: norm.logpdf(offsets, scale=noise).sum(1)}
    return Segment(np.array(states, np.float32), np.array(actions), terminated, np.array(rewards, np.float32), info)


def mixed_experts(env: gym.Env, task: str) -> Trajectories:
    """96 episodes: a quarter by the task's scripted expert, the rest by other tasks' experts, at three noise levels."""
    from metaworld.policies import ENV_POLICY_MAP

    rng = np.random.default_rng(0)
    behaviours = islice(cycle(product((task, *OTHER_EXPERTS), NOISE_LEVELS)), 96)
    episodes = [noisy_episode(env, ENV_POLICY_MAP[f"{name}-v3"]().get_action, noise, rng) for name, noise in behaviours]
    return Trajectories.from_episodes(episodes, action_space=env.action_space)


def replay(env: gym.Env, steps: int = 8000) -> Trajectories:
    """The replay buffer of a SAC run that begins with as many random steps as it then learns for."""
    model = SAC(FastSACPolicy, env, 1e-3, learning_starts=steps, policy_kwargs={"net_arch": [64, 64]}, seed=0)
    return Trajectories.from_replay_buffer(model.learn(2 * steps).replay_buffer)


def spinning(env: gym.Env, speeds: tuple[float, ...] = TRAINING_SPEEDS * 30, seed: int = 0) -> Trajectories:
    """Reacher's shoulder held at one angular speed per episode, by a noisy proportional controller."""

    def controller(speed: float, state: np.ndarray) -> np.ndarray:
        return np.array([0.2 * (speed - state[SHOULDER_SPEED]) + speed / 200, -0.2 * state[SHOULDER_SPEED + 1]])

    rng = np.random.default_rng(seed)
    episodes = [noisy_episode(env, partial(controller, speed), 0.1, rng) for speed in speeds]
    return Trajectories.from_episodes(episodes, action_space=env.action_space)


#: Each dataset's env and recorder. Settings were chosen on window-open, which is not reported.
DATASETS: dict[str, tuple[str, Callable[[gym.Env], Trajectories]]] = {
    "drawer-open-mixed": ("sb3_pref/metaworld-drawer-open-v3", partial(mixed_experts, task="drawer-open")),
    "window-open-mixed": ("sb3_pref/metaworld-window-open-v3", partial(mixed_experts, task="window-open")),
    "pendulum-replay": ("Pendulum-v1", replay),
    "walker-replay": ("sb3_pref/dmc-walker-walk-v0", replay),
    "reacher-speeds": ("Reacher-v5", spinning),
}


def make_env(name: str) -> gym.Env:
    register_envs()
    return gym.make(DATASETS[name][0])


def dataset(name: str) -> Trajectories:
    """The dataset, recorded first if it is not on disk."""
    path = FOLDER / f"{name}.hdf5"
    if not path.exists():
        DATASETS[name][1](make_env(name)).save(path)
    return Trajectories.load(path)


if __name__ == "__main__":
    for name in sys.argv[1:] or DATASETS:
        data = dataset(name)
        print(name, data, "quartiles of return:", np.quantile(data.returns, [0, 0.25, 0.5, 0.75, 1]).round())
