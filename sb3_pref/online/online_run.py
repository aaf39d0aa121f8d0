"""Rounds of questions beside a running learner."""

import time

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm

from sb3_pref.course import Course
from sb3_pref.data import Segment
from sb3_pref.data.recent import RecentEpisodes
from sb3_pref.online import logs
from sb3_pref.online.learner_phase import LearnerPhase
from sb3_pref.online.run_folder import REWARD_FILE, Progress, RunFolder
from sb3_pref.queries import Timetable

#: Between rounds, a teacher who answers late is looked in on this often.
POLL_SECONDS = 0.05
#: While answers trickle in, fitting and checkpoints each take at most one part in this many of the time.
FIT_SHARE, CHECKPOINT_SHARE = 4, 20
CHECKPOINT_SECONDS = 60.0


class OnlineRun:
    """Asks when the timetable says, fits when answers arrive, and holds the learner when it gets a round ahead."""

    def __init__(
        self,
        course: Course,
        phase: LearnerPhase,
        progress: Progress,
        folder: RunFolder | None,
        segment_length: int,
        rng: np.random.Generator,
    ) -> None:
        self.course, self.phase, self.progress, self.folder = course, phase, progress, folder
        self.segment_length, self._rng = segment_length, rng
        self._planned_budget = course.lesson.budget - progress.extra_budget
        self._offered_for, self._needed, self._resumed_at = 0, 0, progress.steps
        self._latest_episode: Segment | None = None
        self._started = time.perf_counter()
        self._next_poll = self._next_fit = self._earliest_checkpoint = self._saving_seconds = 0.0
        self._next_checkpoint = self._started + CHECKPOINT_SECONDS

    def start(self, model: BaseAlgorithm, timetable: Timetable, end: int, recent: RecentEpisodes) -> None:
        """A call of ``learn`` begins, and will stop at step ``end``."""
        self._model, self.timetable, self._end, self.recent = model, timetable, end, recent
        self.course.lesson.round_size = max(round(timetable.totals[-1] / len(timetable.totals)), 1)
        self.course.lesson.stop_requested = False
        self.phase.start(model, self.course)
        self._next_poll = 0.0

    @property
    def steps(self) -> int:
        return self.phase.signal.steps

    def _due(self) -> int:
        return self.timetable.due(self.steps) + self.course.lesson.budget - self._planned_budget

    def tend(self) -> None:
        """Do whatever has fallen due. Nearly always that is nothing, and costs next to nothing."""
        due, now = self._due(), time.perf_counter()
        needed = due if self.course.teacher.blocks else self.timetable.overdue(self.steps)
        if due > self._offered_for or needed > self._needed or now >= self._next_poll:
            self._needed = needed
            self._hold_round(due, needed)
            self._next_poll = time.perf_counter() + POLL_SECONDS

    def finish(self, spend_budget: bool) -> None:
        """The learner has stopped. Bring the reward model and the folder up to date."""
        lesson = self.course.lesson
        if spend_budget and not lesson.stop_requested:
            self._hold_round(lesson.budget, lesson.budget, learner_done=True)
        self._fit()
        self._checkpoint()

    def _hold_round(self, due: int, needed: int, learner_done: bool = False) -> None:
        course, lesson = self.course, self.course.lesson
        lesson.phase = "training" if self.progress.taught else "exploring"
        lesson.progress = min(self.steps / max(self._end, 1), 1.0)
        if self._has_episodes(learner_done):
            self._offer(due)
        course.ask_up_to(due)
        if lesson.n_answered < needed and course.teacher.pending:
            self._checkpoint()  # a person may take long, or leave
            course.wait_for(needed, ask_up_to=due, refit=self._fit)
            self._next_fit = 0.0
        fitted = course.behind and (not course.teacher.pending or time.perf_counter() >= self._next_fit) and self._fit()
        if not (self.progress.taught or learner_done) and self._can_switch():
            self.phase.switch(self._rng)
        self.phase.set_replay_window(asking=lesson.n_answered < lesson.budget)
        if time.perf_counter() >= (self._earliest_checkpoint if fitted else self._next_checkpoint):
            self._checkpoint()

    def _has_episodes(self, learner_done: bool) -> bool:
        """A resumed run has no recent episodes at first, and questions about a few steps would waste the budget."""
        if not self._resumed_at:
            return True
        per_env = self.segment_length * self._model.n_envs
        wanted = per_env if learner_done else max(2 * per_env, min(self.timetable.interval, 20 * self.segment_length))
        return self.steps - self._resumed_at >= wanted

    def _offer(self, due: int) -> None:
        course = self.course
        if due > self._offered_for or (due and course.pool is None):
            self._offered_for = due
            course.offer(self.recent.episodes(), self.segment_length)
        elif self.recent.finished and self.recent.finished[-1] is not self._latest_episode:
            self._latest_episode = self.recent.finished[-1]
            course.lesson.episodes = course.visible(self.recent.finished)

    def _can_switch(self) -> bool:
        # A trained agent's new critic needs steps to learn from, even where the answers came first.
        has_steps = not self.progress.started_trained or self.steps >= self.timetable.steps[0]
        return has_steps and any(answer.verdict in ("first", "second") for answer in self.course.fitted)

    def _fit(self) -> bool:
        course, start = self.course, time.perf_counter()
        if not course.behind:
            return False
        if course.report is None and len(course.lesson.dataset):
            self.phase.before_first_fit(self.recent.episodes())
        changed = course.fit()
        self._next_fit = start + FIT_SHARE * (time.perf_counter() - start)
        if changed and self.folder is not None:
            course.trainer.model.save(self.folder.path / REWARD_FILE)
        seconds = course.seconds | {"saving": self._saving_seconds}
        seconds["learning"] = time.perf_counter() - self._started - sum(seconds.values())
        logs.record_round(self._model.logger, course, self.recent.episodes(), seconds)
        self._model.logger.dump(self._model.num_timesteps)
        return changed

    def _checkpoint(self) -> None:
        if self.folder is None:
            return
        start, progress = time.perf_counter(), self.progress
        progress.steps, progress.extra_budget = self.steps, self.course.lesson.budget - self._planned_budget
        progress.fitted = [answer.key for answer in self.course.fitted]
        self.phase.keep_still()
        self.folder.save(self._model, self.course.trainer.model, progress)
        spent = time.perf_counter() - start
        self._saving_seconds += spent
        self._earliest_checkpoint = start + CHECKPOINT_SHARE * spent
        self._next_checkpoint = max(self._earliest_checkpoint, start + CHECKPOINT_SECONDS)
