"""What the offline learners share: SB3's interface, without an env."""

import dataclasses
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, Literal

import gymnasium as gym
import numpy as np
import torch as th
from pydantic import PositiveFloat, PositiveInt
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback, ProgressBarCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.utils import configure_logger, get_device
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from torch import nn
from typing_extensions import Self

from sb3_pref.compute.adam import LeanAdam
from sb3_pref.compute.seeding import private_torch_rng
from sb3_pref.data import Layout, PreferenceDataset
from sb3_pref.data.trajectories import Trajectories
from sb3_pref.errors import DataError, SettingError, WiringError
from sb3_pref.offline import saving
from sb3_pref.offline.codecs import ActionCodec, DiscreteActionCodec, ObservationCodec, action_bounds
from sb3_pref.offline.tensors import Steps
from sb3_pref.parts import Part, construct, settings

Metrics = dict[str, th.Tensor]


@settings
class Settings:
    """What every learner can be told."""

    learning_rate: PositiveFloat = 3e-4
    batch_size: PositiveInt = 256


class OfflineLearner(Part, kind="offline learner"):
    """Learns a policy from recorded trajectories. A timestep is one gradient update.

    A subclass builds its networks in ``_build``, makes one update in ``_update`` and acts in ``_act``.

    :param data: ``Trajectories``, or anything that ``Trajectories.load`` reads. Without it, the learners that
        take preferences use the answered segments alone.
    :param preferences: answers, or their path, for the learners that need no reward
    :param tensorboard_log: the folder for TensorBoard's files
    :param options: the fields of the learner's settings class
    """

    settings_class: ClassVar[type] = Settings
    #: What it learns from, besides observations and actions.
    learns_from: ClassVar[Literal["nothing", "rewards", "preferences"]] = "nothing"
    config: Any

    def __init__(
        self,
        data: Any,
        preferences: PreferenceDataset | str | Path | None = None,
        *,
        seed: int | None = None,
        device: th.device | str = "auto",
        verbose: int = 0,
        tensorboard_log: str | None = None,
        **options: Any,
    ) -> None:
        self.config = construct(self.settings_class, options)
        data, preferences = self._checked_inputs(data, preferences)
        low, high = action_bounds(data.spaces()[1], data.actions)
        #: What was worked out from the data, as plain values. It is saved with the weights.
        self.facts: dict[str, Any] = {"layout": data.layout.model_dump(), "action_low": low, "action_high": high}
        self._study(data)
        self._set_up(np.random.default_rng(seed), device, verbose, tensorboard_log)
        self._calibrate(data)
        self._attach(data, preferences)

    def _checked_inputs(self, data: Any, preferences: Any) -> tuple[Trajectories, Any]:
        name = type(self).__name__
        if preferences is None:
            if self.learns_from == "preferences":
                raise SettingError(f"{name} learns from answers. Pass them: {name}(data, preferences).")
            return Trajectories.load(data), None
        if self.learns_from != "preferences":
            raise SettingError(f"{name} takes no answers. Pass it relabel(data, fit_reward(preferences)) instead.")
        if not isinstance(preferences, PreferenceDataset):
            preferences = PreferenceDataset.load(preferences)
        if data is None:
            data = Trajectories.from_episodes([s for a in preferences.answers for s in (a.first, a.second)])
        data = Trajectories.load(data)
        data.check_fits(preferences.layout, "the answers")
        return data, preferences

    def _set_up(self, rng: np.random.Generator, device: Any, verbose: int, tensorboard_log: str | None) -> None:
        self.rng, self.device, self.verbose, self.tensorboard_log = rng, get_device(device), verbose, tensorboard_log
        self._acting_rng = rng.spawn(1)[0]  # so that evaluating does not change what is learned
        self.num_timesteps = 0
        self.logger, self._has_own_logger = Logger(None, []), False
        self.layout = Layout.model_validate(self.facts["layout"])
        self.observations = ObservationCodec(self.layout)
        codec = DiscreteActionCodec if self.layout.action.counts else ActionCodec
        self.actions = codec(self.layout.action, self.facts["action_low"], self.facts["action_high"])
        self.observation_space, self.action_space = self.observations.space, self.actions.space
        self.optimizers: list[th.optim.Optimizer] = []
        with private_torch_rng(rng), self.device:
            self._build()
        modules = {name: value for name, value in vars(self).items() if isinstance(value, nn.Module)}
        #: Every network, as one module.
        self.policy = nn.ModuleDict(modules).to(self.device).eval()
        self._env = DummyVecEnv([lambda: _NoEnv(self.observation_space, self.action_space)])

    def _adam(self, *networks: nn.Module, **options: Any) -> th.optim.Optimizer:
        parameters: Iterable = [parameter for network in networks for parameter in network.parameters()]
        self.optimizers.append(LeanAdam(parameters, **{"lr": self.config.learning_rate, **options}))
        return self.optimizers[-1]

    def _study(self, data: Trajectories) -> None:
        """Add to ``facts``, before the networks exist."""

    def _build(self) -> None:
        """Make the networks, as attributes, and their optimizers."""
        raise NotImplementedError

    def _calibrate(self, data: Trajectories) -> None:
        """Fill the buffers of new networks from the data. A loaded learner keeps its own."""
        self.observations.fit(data.states)

    def _attach(self, data: Trajectories, preferences: Any) -> None:
        """Get the data ready to be drawn from."""
        self.steps = Steps(data, self.observations, self.actions)

    def _update(self, progress: float) -> Metrics:
        """Make one gradient step. ``progress`` is the share of the run that is done."""
        raise NotImplementedError

    def _act(self, states: th.Tensor, rng: np.random.Generator | None) -> np.ndarray:
        """The actions for encoded states; with ``rng``, a sample."""
        raise NotImplementedError

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int | None = 1000,
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Make ``total_timesteps`` gradient updates. The arguments are SB3's; ``log_interval`` counts updates."""
        if not hasattr(self, "steps"):
            raise WiringError("This learner was loaded without data. To train it on, use load(path, data=...).")
        self.num_timesteps *= not reset_num_timesteps
        started, first = time.perf_counter(), self.num_timesteps
        total_timesteps = int(total_timesteps) + first
        if not self._has_own_logger:
            name = tb_log_name or type(self).__name__
            self.logger = configure_logger(self.verbose, self.tensorboard_log, name, reset_num_timesteps)
        callback = self._init_callback(callback, progress_bar)
        callback.on_training_start(locals(), globals())
        with private_torch_rng(self.rng, self.device):
            while self.num_timesteps < total_timesteps:
                self._set_training(True)
                metrics = self._update(self.num_timesteps / total_timesteps)
                self.num_timesteps += 1
                if self.num_timesteps % (log_interval or total_timesteps) == 0 or self.num_timesteps == total_timesteps:
                    self._log(metrics, fps=(self.num_timesteps - first) / (time.perf_counter() - started))
                callback.update_locals({"metrics": metrics})
                if not callback.on_step():
                    break
        callback.on_training_end()
        return self

    def _init_callback(self, callback: MaybeCallback, progress_bar: bool) -> BaseCallback:
        given = [] if callback is None else callback if isinstance(callback, list) else [callback]
        callbacks = [c if isinstance(c, BaseCallback) else ConvertCallback(c) for c in given]
        joined = CallbackList(callbacks + ([ProgressBarCallback()] if progress_bar else []))
        joined.init_callback(self)  # type: ignore[arg-type]
        return joined

    def _set_training(self, training: bool) -> None:
        if self.policy.training != training:
            self.policy.train(training)

    def _log(self, metrics: Metrics, fps: float) -> None:
        for name, value in metrics.items():
            if not value.isfinite():
                raise SettingError(f"Training diverged: {name} is {value.item()}. Lower the learning_rate.")
            self.logger.record(f"train/{name}", value.item())
        self.logger.record("time/fps", int(fps))
        self.logger.record("time/total_timesteps", self.num_timesteps, exclude="tensorboard")
        self.logger.dump(self.num_timesteps)

    def predict(
        self, observation: Any, state: Any = None, episode_start: np.ndarray | None = None, deterministic: bool = False
    ) -> tuple[np.ndarray, Any]:
        """The action for one observation, or one for each of a batch, and the state for the next call."""
        batch, batched = self.observations.as_batch(observation)
        self._set_training(False)
        with th.no_grad():
            actions = self._act(self.observations.encode(batch), None if deterministic else self._acting_rng)
        return (actions if batched else actions[0, ...]), None

    def save(self, path: str | Path) -> None:
        """Write one safetensors file, with all that ``load`` needs to act or to train on."""
        options = {field.name: getattr(self.config, field.name) for field in dataclasses.fields(self.config)}
        header = {
            "learner": self.name,
            "settings": {name: None if callable(value) else value for name, value in options.items()},
            "facts": self.facts,
            "num_timesteps": self.num_timesteps,
        }
        weights = {f"policy/{name}": tensor for name, tensor in self.policy.state_dict().items()}
        saving.write_learner(path, header, weights | saving.optimizer_tensors(self.optimizers))

    @classmethod
    def load(
        cls,
        path: str | Path,
        data: Any = None,
        preferences: PreferenceDataset | str | Path | None = None,
        *,
        seed: int | None = None,
        device: th.device | str = "auto",
        verbose: int = 0,
        tensorboard_log: str | None = None,
        **options: Any,
    ) -> Self:
        """Open a saved learner. ``OfflineLearner.load`` opens any kind.

        :param data: with ``preferences``, needed only to train on
        :param options: settings to replace
        """
        tensors, header = saving.read_learner(path)
        kind = cls if header["learner"] == cls.name else cls.registry.get(header["learner"], type(None))
        if not issubclass(kind, cls):
            raise DataError(f"{path} holds a {header['learner']} learner. Open it with that class, not {cls.__name__}.")
        model = kind.__new__(kind)
        model.config, model.facts = construct(kind.settings_class, header["settings"] | options), header["facts"]
        model._set_up(np.random.default_rng(seed), device, verbose, tensorboard_log)
        try:
            model.policy.load_state_dict(saving.under(tensors, "policy/"))
        except RuntimeError as error:
            raise DataError(f"The weights in {path} do not fit these settings: {error}") from error
        saving.restore_optimizers(model.optimizers, tensors)
        model.num_timesteps = header["num_timesteps"]
        if data is not None or preferences is not None:
            data, preferences = model._checked_inputs(data, preferences)
            data.check_fits(model.layout, "the saved learner")
            model._attach(data, preferences)
        return model

    def set_logger(self, logger: Logger) -> None:
        """Log here, whatever ``verbose`` and ``tensorboard_log`` say."""
        self.logger, self._has_own_logger = logger, True

    def get_env(self) -> VecEnv:
        """A stand-in with the right spaces that cannot be stepped. SB3's callbacks insist on an env."""
        return self._env

    def get_vec_normalize_env(self) -> None:
        """There is none: the learner standardises observations itself."""


class _NoEnv(gym.Env):
    def __init__(self, observation_space: gym.Space, action_space: gym.Space) -> None:
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, **_: Any) -> Any:
        raise WiringError("An offline learner has no env. Make one to evaluate in, with gymnasium.make().")

    def step(self, action: Any) -> Any:
        return self.reset()
