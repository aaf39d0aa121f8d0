"""The folder that holds a run's answers and its latest checkpoint."""

import os
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch as th
from filelock import FileLock, Timeout
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.running_mean_std import RunningMeanStd

from sb3_pref.data import Layout, PreferenceDataset
from sb3_pref.data.observations import by_key
from sb3_pref.data.tensor_file import read_tensors, write_tensors
from sb3_pref.errors import DataError, WiringError
from sb3_pref.online import agent
from sb3_pref.rewards import RewardModel

KIND, FORMAT_VERSION = "checkpoint", 1
REWARD_FILE = "reward.safetensors"


@dataclass
class Progress:
    """Where a run stands, beyond what its answers say.

    :param steps: env steps over all calls of ``learn``
    :param taught: whether the learner has switched to the learned reward
    :param started_trained: whether the agent came with behaviour worth keeping
    :param extra_budget: questions that the teacher asked for on top
    :param fitted: the keys of the answers that the reward model reflects
    """

    steps: int = 0
    taught: bool = False
    started_trained: bool = False
    extra_budget: int = 0
    fitted: list[str] = field(default_factory=list)


class RunFolder:
    """``answers.sqlite``, ``reward.safetensors``, and ``checkpoint-N/`` with agent, reward, buffer and normaliser.

    A checkpoint gets its name only when it is whole, and the older one goes only then.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._lock = FileLock(self.path / "lock", timeout=0, is_singleton=True, thread_local=False)

    def claim(self) -> None:
        """Keep other processes out until ``close``."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except Timeout:
            raise WiringError(
                f"Another process is running in {self.path}. Stop it, or choose another run_dir."
            ) from None
        except OSError as error:
            raise DataError(f"Cannot use {self.path} as run_dir: {error}.") from error

    def open(self, layout: Layout, resume: bool) -> PreferenceDataset:
        """Claim the folder, and return its answers."""
        self.claim()
        dataset = PreferenceDataset.open(self.path, layout)
        if not resume and (dataset.answers or self.checkpoints or (self.path / REWARD_FILE).exists()):
            raise WiringError(
                f"{self.path} holds an earlier run, and is never overwritten. Pass resume=True to continue it, "
                "or choose another run_dir (initial_answers= brings its answers along)."
            )
        return dataset

    def close(self) -> None:
        self._lock.release(force=True)

    @property
    def checkpoints(self) -> list[Path]:
        """The whole ones, oldest first."""
        return sorted(self.path.glob("checkpoint-" + "[0-9]" * 6))

    def save(self, model: BaseAlgorithm, reward_model: RewardModel, progress: Progress) -> None:
        older, partial = self.checkpoints, self.path / "checkpoint.partial"
        buffer: Any = getattr(model, "replay_buffer", None)
        arrays = {name: np.array(getattr(owner, key)) for name, (owner, key) in _statistics(model).items()}
        arrays |= {name: column[: buffer.size()] for name, column in _columns(buffer).items()}
        header = {"progress": asdict(progress), "counters": agent.read_counters(model), "pos": buffer and buffer.pos}
        shutil.rmtree(partial, ignore_errors=True)
        try:
            partial.mkdir()
            with (partial / "agent.zip").open("wb") as file:
                model.save(file)
                file.flush()
                os.fsync(file.fileno())
            reward_model.save(partial / REWARD_FILE)
            tensors = {name: th.from_numpy(array) for name, array in arrays.items()}
            write_tensors(partial / "state.safetensors", KIND, FORMAT_VERSION, tensors, header)
            partial.rename(self.path / f"checkpoint-{int(older[-1].name[-6:]) + 1 if older else 1:06}")
        except (OSError, DataError) as error:
            shutil.rmtree(partial, ignore_errors=True)
            raise DataError(
                f"Could not write a checkpoint in {self.path}: {error} The answers and the last checkpoint are safe. "
                "Free some disk space, then continue with resume=True."
            ) from error
        for checkpoint in older:
            shutil.rmtree(checkpoint)

    def progress(self) -> Progress:
        """As of the latest checkpoint."""
        return Progress(**self._read()[1]["progress"])

    def _read(self) -> tuple[dict[str, th.Tensor], dict[str, Any]]:
        return read_tensors(self.checkpoints[-1] / "state.safetensors", KIND, FORMAT_VERSION)

    def restore(self, model: BaseAlgorithm, reward_model: RewardModel) -> None:
        """Load the latest checkpoint. An agent or a buffer that the user has loaded already is kept."""
        checkpoint = self.checkpoints[-1]
        try:
            tensors, header = self._read()
            reward_model.load_state_dict(RewardModel.load(checkpoint / REWARD_FILE).state_dict())
            reward_model.revision += 1
            for name, (owner, key) in _statistics(model).items():
                setattr(owner, key, tensors[name].numpy().copy())
            if not agent.has_trained(model):
                agent.continue_from(model, checkpoint / "agent.zip", header["counters"])
            buffer: Any = getattr(model, "replay_buffer", None)
            if buffer is not None and not buffer.size() and header["pos"] is not None:
                _refill(buffer, tensors, header["pos"])
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise DataError(
                f"Cannot resume from {checkpoint}: {error}\nIt is damaged, or was made with other settings. Use the "
                "same algorithm, networks, wrappers and method; or move it away to keep the answers with a new agent."
            ) from error


def _statistics(model: BaseAlgorithm) -> dict[str, tuple[RunningMeanStd, str]]:
    """Where each number of VecNormalize lives."""
    normalizer = model.get_vec_normalize_env()
    if normalizer is None:
        return {}
    moments = (
        {f"observations/{key}": rms for key, rms in by_key(normalizer.obs_rms).items()} if normalizer.norm_obs else {}
    )
    moments["returns"] = normalizer.ret_rms
    return {f"normalizer/{name}/{key}": (rms, key) for name, rms in moments.items() for key in ("mean", "var", "count")}


def _columns(buffer: Any) -> dict[str, np.ndarray]:
    """The arrays of a replay buffer. Rewards are left out: they follow from the reward model."""
    names = ("observations", "next_observations", "actions", "dones", "timeouts", "known")
    present = {name: getattr(buffer, name) for name in names if getattr(buffer, name, None) is not None}
    return {f"buffer/{name}/{key}": array for name, arrays in present.items() for key, array in by_key(arrays).items()}


def _refill(buffer: Any, tensors: dict[str, th.Tensor], pos: int) -> None:
    n_rows = len(tensors["buffer/dones/"])
    # Oldest first, so that a buffer of another size works too.
    rows = np.roll(np.arange(n_rows), -pos)[-buffer.buffer_size :]
    for name, column in _columns(buffer).items():
        column[: len(rows)] = tensors[name].numpy()[rows]
    buffer.pos, buffer.full = len(rows) % buffer.buffer_size, len(rows) == buffer.buffer_size
    if len(rows) and buffer.handle_timeout_termination:
        # The next step belongs to a new episode: an n-step return must stop here, and bootstrap.
        running = buffer.dones[len(rows) - 1] == 0
        buffer.dones[len(rows) - 1, running] = buffer.timeouts[len(rows) - 1, running] = 1
