"""What the learner trains on before the first answers, and its switch to the learned reward."""

import math
import warnings

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from sb3_pref.course import Course
from sb3_pref.data import Segment, Transitions
from sb3_pref.exploration import BonusScale
from sb3_pref.online import agent
from sb3_pref.online.buffer import RelabelingReplayBuffer
from sb3_pref.online.run_folder import Progress
from sb3_pref.online.signal import RewardSignal
from sb3_pref.presets import Method

#: A trained actor moves only once its new critic has had at least this many updates.
TRAINED_AGENT_CATCH_UP = 1000


class LearnerPhase:
    """Until a teacher has preferred something, a new agent explores and a trained one is held as it is."""

    def __init__(
        self, method: Method, progress: Progress, pretraining: BonusScale | None, bonus: BonusScale | None
    ) -> None:
        self._method, self._progress, self._bonus = method, progress, bonus
        self._pretraining = None if progress.started_trained or progress.taught else pretraining
        bonuses = [scale for scale in (self._pretraining, bonus) if scale is not None]
        self.signal = RewardSignal(
            bonuses=bonuses, paying=self._pretraining, shift=method.reward_shift, steps=progress.steps
        )
        self._hold: agent.Hold | None = None

    def start(self, model: BaseAlgorithm, course: Course) -> None:
        """A call of ``learn`` begins."""
        self._model, self._course = model, course
        if self._progress.taught:
            self._pay_learned_reward()
        elif self._pretraining is None:
            self._hold = agent.Hold(model)
        if self._method.replay == "hybrid" and not isinstance(model, OffPolicyAlgorithm):
            warnings.warn(
                f"{type(model).__name__} has no replay buffer: it trains on recent steps alone, which takes the place "
                "of hybrid replay. Pass replay='uniform' to silence this.",
                stacklevel=2,
            )

    def keep_still(self) -> None:
        """Undo the updates made on no reward."""
        if self._hold is not None:
            self._hold.restore()

    def before_first_fit(self, episodes: list[Segment]) -> None:
        pretraining = self._pretraining
        if self._method.warm_start and pretraining is not None and pretraining.bonus.ready and episodes:
            steps = Transitions.of(episodes)
            self._course.trainer.imitate(steps, pretraining(pretraining.bonus.score(steps, None), self.signal.steps))

    def switch(self, rng: np.random.Generator) -> None:
        """The reward model knows a preference: train on it from now on."""
        model, method, keep = self._model, self._method, self._progress.started_trained
        self.keep_still()
        self._hold, self._progress.taught = None, True
        self._pay_learned_reward()
        agent.renew_reward_normalizer(model)
        if (method.reset_critic or keep) and not (keep and agent.critic_is_policy(model)):
            agent.reset_critic(model, rng)
            agent.raise_expectations(model, 0.0 if keep else method.optimism)
        agent.catch_up(model, max(method.catch_up_updates, TRAINED_AGENT_CATCH_UP * keep), critic_only=keep)

    def _pay_learned_reward(self) -> None:
        self.signal.model, self.signal.paying = self._course.trainer.model, self._bonus
        self.signal.bonuses = [] if self._bonus is None else [self._bonus]
        self._pretraining = None

    def set_replay_window(self, asking: bool) -> None:
        """Hybrid replay favours the episodes that questions come from, for as long as there are questions."""
        buffer, pool = getattr(self._model, "replay_buffer", None), self._course.pool
        if isinstance(buffer, RelabelingReplayBuffer):
            buffer.recent_rows = None
            if asking and self._method.replay == "hybrid" and self._progress.taught and pool is not None:
                buffer.recent_rows = math.ceil(sum(map(len, pool.episodes)) / buffer.n_envs)
