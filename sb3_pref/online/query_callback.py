"""The callback that learns the reward from a teacher's answers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from sb3_pref.course import Course
from sb3_pref.data import PreferenceDataset
from sb3_pref.data.recent import RecentEpisodes
from sb3_pref.errors import PreferenceError, SettingError, WiringError
from sb3_pref.exploration import Bonus
from sb3_pref.online import agent, plan, wiring
from sb3_pref.online.base_callback import RewardCallback
from sb3_pref.online.learner_phase import LearnerPhase
from sb3_pref.online.online_run import OnlineRun
from sb3_pref.online.records import RunOptions, open_records
from sb3_pref.online.run_folder import Progress, RunFolder
from sb3_pref.online.zoo import ZooRun
from sb3_pref.parts import Spec, construct
from sb3_pref.presets import Method, resolve_method
from sb3_pref.rewards import RewardModel
from sb3_pref.teachers import Lesson, Teacher


class QueryCallback(RewardCallback):
    """Asks a teacher to compare segments, fits the reward to the answers, and hands it to the learner.

    :param teacher: a name such as ``"oracle"`` or ``"human"``, ``{name: options}``, a ``Teacher``, or a function
        ``(first, second) -> "first" | "second" | "tie" | "skip"``
    :param max_queries: the budget. Ties and skips count.
    :param method: a preset's name, or a ``Method``
    :param segment_length: steps to a segment; by default the method's, or what the teacher can judge
    :param run_dir: a folder for answers and checkpoints. Runs with a person or from RL Zoo always have one.
    :param resume: continue the run in ``run_dir``, if there is one
    :param seed: by default the model's
    :param initial_answers: answers to start from, or their path. They spend no budget.
    :param keep_info: ``info`` keys for the teacher to find in ``segment.info``
    :param fit_at_episode_end: ask, wait and fit only when an episode has just ended
    :param trained_agent: whether the agent has behaviour to keep; by default, whether it has ever been updated
    :param overrides: any setting of the method
    """

    def __init__(
        self,
        teacher: Spec,
        max_queries: int = 100,
        method: str | Method = "default",
        segment_length: int | None = None,
        run_dir: str | Path | None = None,
        resume: bool = False,
        seed: int | None = None,
        *,
        initial_answers: PreferenceDataset | str | Path | None = None,
        keep_info: Sequence[str] = (),
        fit_at_episode_end: bool = False,
        trained_agent: bool | None = None,
        verbose: int = 0,
        **overrides: Any,
    ) -> None:
        given = locals()
        self.options = construct(RunOptions, {name: given[name] for name in RunOptions.__annotations__})
        super().__init__(self.options.seed, verbose)
        self._overrides = overrides if segment_length is None else overrides | {"segment_length": segment_length}
        self.method = resolve_method(method, self._overrides, also_known=RunOptions.__annotations__)
        self.teacher = Teacher.make(teacher)
        if not max_queries and initial_answers is None and not resume:
            raise SettingError("With max_queries=0 there is nothing to learn from. Raise it, or give initial_answers.")
        #: Every answer so far.
        self.dataset = PreferenceDataset()
        self._run: OnlineRun | None = None
        self._folder: RunFolder | None = None
        self._recent: RecentEpisodes | None = None
        self._is_open = False

    @property
    def reward_model(self) -> RewardModel:
        """The learned reward. It exists once ``learn`` has started, and stays the same object."""
        if self._run is None:
            raise AttributeError("There is no reward_model until model.learn(..., callback=this) has started.")
        return self._run.course.trainer.model

    @property
    def run_dir(self) -> Path | None:
        return self.options.run_dir if self._folder is None else self._folder.path

    def _init_callback(self) -> None:
        with self._closing_on_error():
            self._find_wrapper()
            self._check_wiring()
            if self._run is None:
                self._run = self._begin()
            elif not self._is_open:
                self._open(self._run.course.lesson, reopen=True)
            self._attach(self._run)

    def _check_wiring(self) -> None:
        wiring.check_learner(self.model, self.wrapper)
        if self.wrapper.frozen_reward is not None:
            raise WiringError(
                "The wrapper has a frozen reward_model, and QueryCallback would replace it. Drop one of them; "
                "initial_answers= continues from earlier answers."
            )
        if isinstance(self.model, OffPolicyAlgorithm):
            agent.relabeling_buffer(self.model)
            wiring.inner_view(self.model, self.wrapper)
        elif self._overrides.get("replay") == "hybrid":
            raise WiringError(f"{type(self.model).__name__} has no replay buffer. Drop replay='hybrid', or use SAC.")

    def _begin(self) -> OnlineRun:
        teacher_rng, course_rng, agent_rng, *bonus_rngs = self._private_rng().spawn(5)
        folder, self.dataset = open_records(self.options, self.wrapper.step_layout, self.teacher.needs_folder)
        self._folder, trained = folder, self.options.trained_agent
        progress = Progress(started_trained=agent.has_trained(self.model) if trained is None else trained)
        if folder is not None and folder.checkpoints:
            progress = folder.progress()
        budget = self.options.max_queries + progress.extra_budget
        lesson = Lesson(self.dataset, budget, teacher_rng, folder.path if folder else None, self.wrapper.venv)
        course = Course(self.method, self.teacher, lesson, course_rng, self.model.device)
        reward_model = course.trainer.model
        wiring.check_reward_fits(reward_model, self.wrapper.step_layout)
        pretraining, bonus = (
            self._open_bonus(part, rng, reward_model) if part else None
            for part, rng in zip(map(Bonus.make_optional, (self.method.pretraining, self.method.bonus)), bonus_rngs)
        )
        phase = LearnerPhase(self.method, progress, pretraining, bonus)
        self.wrapper.bind(self.model, phase.signal, changes=True)
        if folder is not None and folder.checkpoints:
            folder.restore(self.model, reward_model)
            course.recall(progress.fitted)
        lesson.segment_length = given = self.method.segment_length if "segment_length" in self._overrides else 0
        self._open(lesson)
        segment_length = given or self.teacher.segment_length or self.method.segment_length
        return OnlineRun(course, phase, progress, folder, segment_length, agent_rng)

    def _open(self, lesson: Lesson, reopen: bool = False) -> None:
        if reopen and self._folder is not None:
            self._folder.claim()
        lesson.env, self._is_open = self.wrapper.venv, True
        self.teacher.open(lesson)

    def _attach(self, run: OnlineRun) -> None:
        """Fit the run to this call of ``learn``."""
        model, wrapper = self.model, self.wrapper
        wrapper.bind(model, run.phase.signal, changes=True)
        buffer = getattr(model, "replay_buffer", None)
        if run.progress.started_trained or (run.progress.taught and buffer is not None and buffer.size()):
            agent.skip_warm_up(model)
        end, sizes = run.steps + agent.steps_left(model), (wrapper.num_envs, run.segment_length)
        warm_up = getattr(model, "learning_starts", 0)
        timetable = plan.plan_rounds(self.method, self.options.max_queries, end, warm_up, *sizes)
        if wrapper.recent_episodes is None or self._recent is not wrapper.recent_episodes:
            info_keys = [*self.options.keep_info, *self.teacher.info_keys]
            wrapper.recent_episodes = plan.episode_store(self.method, timetable.interval, *sizes, info_keys)
        self._recent = wrapper.recent_episodes
        run.start(model, timetable, end, self._recent)

    def _on_rollout_start(self) -> None:
        # Here the buffer is complete, and an on-policy learner is done with the last rollout's rewards.
        assert self._run is not None
        self._run.phase.keep_still()
        if not self.options.fit_at_episode_end or not self.n_calls:
            self._tend(self._run)

    def _on_step(self) -> bool:
        run = self._run
        assert run is not None
        if self.options.fit_at_episode_end:
            if self.locals["dones"].any():
                self._tend(run)
            elif not self.wrapper.finished_returns and run.steps > agent.steps_left(self.model):
                self._close()
                raise WiringError(
                    "fit_at_episode_end=True, but no episode has ended in half the run. Give the env a TimeLimit."
                )
        return super()._on_step() and not run.course.lesson.stop_requested

    def _tend(self, run: OnlineRun) -> None:
        with self._closing_on_error():
            run.tend()

    def _on_training_end(self) -> None:
        # RL Zoo calls this twice, and also after an error or Ctrl-C.
        if self._run is None or not self._is_open:
            return
        run, complete = self._run, agent.steps_left(self.model) <= 0
        with self._closing_on_error():
            run.phase.keep_still()
            # An explicit interval is a promise about the pace, also over several calls of learn().
            run.finish(spend_budget=complete and self.method.round_interval is None)
        if complete or run.course.lesson.stop_requested:
            run.course.lesson.phase = "finished"
        self._close()

    def _close(self) -> None:
        if self._is_open:
            self._is_open = False
            self.teacher.close()
        if self._folder is not None:
            self._folder.close()
        if hasattr(self, "wrapper"):
            self.wrapper.release()

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self._close()
            zoo = ZooRun.find()
            if isinstance(error, PreferenceError) and zoo is not None and zoo.run_dir is None:
                raise WiringError(str(error)) from error  # Zoo's tuner would take a ValueError for a bad trial
            raise
