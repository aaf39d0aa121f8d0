"""Generalized Decision Transformer: pick a feature of each step, and a way to summarise the ones to come."""

from typing import Any, Literal

import numpy as np
import torch as th
from pydantic import NonNegativeInt, PositiveInt
from typing_extensions import Self

from sb3_pref.compute.seeding import private_torch_rng
from sb3_pref.data import Segment
from sb3_pref.data.features import state_vectors
from sb3_pref.data.observations import Observations, take
from sb3_pref.data.trajectories import Trajectories, check_numbers
from sb3_pref.errors import DataError, SettingError, WiringError
from sb3_pref.offline.aggregators import AGGREGATORS, Standardizer, Sum
from sb3_pref.offline.base import Metrics
from sb3_pref.offline.learned_features import FEATURE_LEARNERS, HIDDEN
from sb3_pref.offline.networks import Mlp
from sb3_pref.offline.sequence import History, SequenceLearner, SequenceSettings
from sb3_pref.offline.tensors import Windows
from sb3_pref.parts import Share, settings, unknown

_NAMED_FEATURES = ("reward", "state", *FEATURE_LEARNERS)


@settings
class GeneralizedSettings(SequenceSettings):
    """:param feature: ``"reward"``, ``"state"``, ``"autoencoder"``, ``"contrastive"``, the index or indices of some
        entries of the observation, or a function from a batch of observations to numbers
    :param target_quantile: until told otherwise, it imitates the episode at this quantile of the returns
    :param bins: of a histogram
    :param gamma: how much less a histogram counts each later step
    :param summary_size: of the reversed transformer's summary
    :param lookahead: how far past the context the reversed transformer reads
    :param feature_size: of a learned feature
    :param feature_updates: spent on a learned feature when the learner is made
    """

    feature: Any = "reward"
    aggregator: Literal["sum", "histogram", "transformer"] = "sum"
    target_quantile: Share = 0.95
    bins: PositiveInt = 30
    gamma: Share = 1.0
    summary_size: PositiveInt = 16
    lookahead: NonNegativeInt = 20
    encoder_depth: PositiveInt = 1
    feature_size: PositiveInt = 4
    feature_updates: PositiveInt = 1000


class GeneralizedDT(SequenceLearner, name="gdt"):
    """Generalized Decision Transformer (Furuta et al., 2022). ``imitate`` and ``set_target`` say what it should do."""

    settings_class = GeneralizedSettings
    learns_from = "rewards"

    def _study(self, data: Trajectories) -> None:
        super()._study(data)
        feature = self.config.feature
        if isinstance(feature, str) and feature not in _NAMED_FEATURES:
            raise unknown("feature", feature, _NAMED_FEATURES)
        self.layout = data.layout
        if self._learns_feature:
            size = self.config.feature_size
        elif feature == "reward":
            size = data.require_rewards(type(self).__name__).ndim
        else:
            size = self._given_features(take(data.states, slice(2)), 2).shape[1]
        self.facts |= {"n_features": size, "reference_steps": 0}

    @property
    def _learns_feature(self) -> bool:
        return isinstance(self.config.feature, str) and self.config.feature in FEATURE_LEARNERS

    def _build(self) -> None:
        n_features, n_state = self.facts["n_features"], self.observations.size
        self.aggregator = AGGREGATORS[self.config.aggregator](n_features, self.config)
        self.aggregator.register_buffer("reference", th.zeros(self.facts["reference_steps"], n_features))
        self.summary_size = self.aggregator.size
        super()._build()
        if self._learns_feature:
            self.feature_encoder = Mlp(n_state, HIDDEN, n_features)
        if isinstance(self.aggregator, Sum):
            self.estimator = Mlp(2 * n_state + self.actions.size, HIDDEN, n_features)
            self.feature_units = Standardizer(n_features)
        trained = self.estimator if isinstance(self.aggregator, Sum) else self.aggregator
        self._other_optimizers = [self._adamw(trained)] if list(trained.parameters()) else []
        self._plan: np.ndarray | None = None

    def _calibrate(self, data: Trajectories) -> None:
        super()._calibrate(data)
        config = self.config
        if self._learns_feature:
            with private_torch_rng(self.rng, self.device):
                states = self.observations.encode(data.states)
                FEATURE_LEARNERS[config.feature](
                    self.feature_encoder, config.feature_size, states, config.feature_updates
                )
        features = self._dataset_features(data)
        self.aggregator.fit(features, data.bounds)
        if isinstance(self.aggregator, Sum):
            self.feature_units.fit(features)
        if data.rewards is not None:
            ranked = np.argsort(data.returns)
            self.imitate(data.episodes[ranked[round(config.target_quantile * (len(ranked) - 1))]])

    def _attach(self, data: Trajectories, preferences: Any) -> None:
        super()._attach(data, preferences)
        self._features = self._dataset_features(data)
        self._table = self.aggregator.table(self._features, data.bounds)

    def _dataset_features(self, data: Trajectories) -> th.Tensor:
        rows = np.arange(len(data))
        return self._features_of(take(data.states, rows + data.episode_of(rows)), data.rewards)

    def _features_of(self, observations: Observations, rewards: np.ndarray | None) -> th.Tensor:
        if self.config.feature == "reward":
            if rewards is None:
                raise DataError("This learner's feature is the reward, so it needs steps that have rewards.")
            return th.tensor(rewards, dtype=th.float32, device=self.device)[:, None]
        states = self.observations.encode(observations)
        with th.no_grad():
            if self._learns_feature:
                return self.feature_encoder(states)
            return th.tensor(self._given_features(observations, len(states)), device=self.device)

    def _given_features(self, observations: Observations, count: int) -> np.ndarray:
        feature = self.config.feature
        if feature is None:
            raise SettingError("A feature function is not saved. Give it again: load(path, feature=function).")
        if callable(feature):
            values = np.asarray(feature(observations), np.float32)
        else:
            values = state_vectors(self.layout, observations)
            try:
                values = values if feature == "state" else values[:, feature]
            except IndexError as error:
                raise SettingError(
                    f"feature={feature!r} is not among the {values.shape[1]} entries of a state."
                ) from error
        if values.shape[:1] != (count,):
            raise SettingError(f"The feature has shape {values.shape} for {count} observations. Return a row for each.")
        check_numbers("feature", values)
        return values.reshape(count, -1)

    def imitate(self, demonstration: Segment | Observations) -> Self:
        """From now on, aim at the summaries of this episode.

        :param demonstration: an episode; for any feature but the reward, its observations are enough
        """
        if isinstance(demonstration, Segment):
            observations, rewards = demonstration.observations, demonstration.rewards
        else:
            observations, rewards = demonstration, None
        return self._aim_at(self._features_of(self.observations.as_batch(observations)[0], rewards))

    def set_target(self, total: Any) -> Self:
        """From now on, aim to collect this sum of the feature in each episode: for Decision Transformer, the return."""
        if not isinstance(self.aggregator, Sum):
            raise SettingError("Only a sum has a target that is a number. Give this learner an episode to imitate().")
        if np.size(total) != self.summary_size or not np.isfinite(total).all():
            raise SettingError(f"The target must be {self.summary_size} finite number(s), not {total!r}.")
        return self._aim_at(th.tensor(np.reshape(total, (1, -1)), dtype=th.float32, device=self.device))

    @property
    def target(self) -> np.ndarray:
        """The sum of the feature over the episode that it aims at."""
        return self.aggregator.reference.sum(0).cpu().numpy()

    def _aim_at(self, features: th.Tensor) -> Self:
        self.aggregator.reference, self.facts["reference_steps"], self._plan = features, len(features), None
        return self

    def _update(self, progress: float) -> Metrics:
        starts, windows = self._draw_windows()
        losses = {"action_loss": self._action_loss(self.aggregator(self._table, self.steps, starts, windows), windows)}
        if isinstance(self.aggregator, Sum):
            losses["estimator_loss"] = self._estimator_loss(windows)
        self._descend(th.stack(list(losses.values())).sum(), progress, *self._other_optimizers)
        self._plan = None
        return losses

    def _estimator_loss(self, windows: Windows) -> th.Tensor:
        steps, rows, before = self.steps, windows.rows[windows.real], windows.state_rows[windows.real]
        estimates = self.estimator(th.cat([steps.states[before], steps.actions[rows], steps.states[before + 1]], 1))
        return (estimates - self.feature_units(self._features[rows])).square().mean()

    def _wanted(self, history: History, states: np.ndarray, reward: Any) -> np.ndarray:
        if self._plan is None:
            if not self.facts["reference_steps"]:
                raise WiringError("The dataset has no rewards to choose a target by. Call imitate(episode) first.")
            self._plan = self.aggregator.along(self.aggregator.reference).cpu().numpy()
        if not isinstance(self.aggregator, Sum):
            return self._plan[np.minimum(history.counts, len(self._plan) - 1)]
        collected = self._last_features(history, states, reward) / self.aggregator.units.std.cpu().numpy()
        return np.where(history.counts[:, None] == 0, self._plan[0], history.summaries[:, -1] - collected)

    def _last_features(self, history: History, states: np.ndarray, reward: Any) -> np.ndarray:
        if reward is not None and self.config.feature == "reward":
            return np.reshape(reward, (len(states), 1))
        step = np.concatenate([history.states[:, -1], history.actions[:, -1], states], axis=1)
        units = self.feature_units
        return th.addcmul(units.mean, self.estimator(th.from_numpy(step).to(self.device)), units.std).cpu().numpy()


class DecisionTransformer(GeneralizedDT, name="dt"):
    """Decision Transformer (Chen et al., 2021): the summary is the return-to-go."""


@settings
class CategoricalSettings(GeneralizedSettings):
    aggregator: Literal["sum", "histogram", "transformer"] = "histogram"


class CategoricalDT(GeneralizedDT, name="cdt"):
    """Categorical DT: the summary is a histogram of the feature over the remaining steps."""

    settings_class = CategoricalSettings


@settings
class BidirectionalSettings(GeneralizedSettings):
    feature: Any = "state"
    aggregator: Literal["sum", "histogram", "transformer"] = "transformer"


class BidirectionalDT(GeneralizedDT, name="bdt"):
    """Bi-directional DT: a second transformer summarises the coming states, which gives one-shot imitation."""

    settings_class = BidirectionalSettings
