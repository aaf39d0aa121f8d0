"""One run of ``sb3-pref offline``: check everything, get answers, train, evaluate."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium as gym
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from sb3_pref.course import fit_reward
from sb3_pref.data import PreferenceDataset
from sb3_pref.data.index_pairs import read_index_pairs
from sb3_pref.data.trajectories import Trajectories
from sb3_pref.data.trajectory_files import check_destination
from sb3_pref.errors import DataError, SettingError
from sb3_pref.offline.base import OfflineLearner
from sb3_pref.offline.cloning import BC
from sb3_pref.offline.evaluation import evaluate
from sb3_pref.offline.generalized import GeneralizedDT
from sb3_pref.offline.labelling import query_dataset, relabel
from sb3_pref.offline.value_based import IQL
from sb3_pref.parts import construct
from sb3_pref.presets import resolve_method
from sb3_pref.rewards import RewardModel

RESULT_VERSION = 1
MODEL_FILE = "model.safetensors"
MAX_EVALUATION_ENVS = 10


@dataclass(frozen=True)
class Job:
    """The command's options. ``overrides`` are settings of the method, and ``options`` those of the learner."""

    dataset: str
    out: Path
    algo: str
    teacher: str | None
    max_queries: int
    preferences: Path | None
    true_reward: bool
    steps: int
    seed: int
    env: str | None
    eval_episodes: int
    method: str
    overrides: dict[str, Any]
    options: dict[str, Any]
    target_return: float | None
    target_episode: int | None
    relabelled: Path | None
    device: str

    @property
    def learner(self) -> Any:
        return OfflineLearner.named(self.algo)

    @property
    def has_answers(self) -> bool:
        return self.teacher is not None or self.preferences is not None

    def run(self, say: Callable[[str], None]) -> dict[str, Any]:
        """Returns what it wrote to ``result.json``."""
        self._check_choices()
        self._check_paths()
        data, env = Trajectories.load(self.dataset), self._make_env()
        if env is not None:
            data = data.with_spaces(env.observation_space, env.action_space)
        self._rehearse(data)
        answers, reward_model = self._get_answers(data, say)
        self.out.mkdir(parents=True, exist_ok=True)
        model = self._train(self._with_rewards(data, reward_model), answers)
        model.save(self.out / MODEL_FILE)
        result: dict[str, Any] = {name: getattr(self, name) for name in ("algo", "dataset", "steps", "seed", "env")}
        result |= {"format": RESULT_VERSION, "n_answers": 0 if answers is None else len(answers.answers)}
        if env is not None:
            result |= evaluate(model, env, self.eval_episodes, self.seed)
            env.close()
        (self.out / "result.json").write_text(json.dumps(result, indent=2) + "\n", encoding="utf-8")
        return result

    def _check_choices(self) -> None:
        algo, needs, targets = self.algo, self.learner.learns_from, (self.target_return, self.target_episode)
        construct(self.learner.settings_class, self.options)
        resolve_method(self.method, self.overrides)
        if (self.teacher is not None) + (self.preferences is not None) + self.true_reward > 1:
            raise SettingError("Give only one of --teacher, --preferences and --true-reward.")
        if needs == "preferences" and not self.has_answers:
            raise SettingError(f"{algo} learns from answers. Give --teacher or --preferences.")
        if targets != (None, None) and not issubclass(self.learner, GeneralizedDT):
            raise SettingError(f"{algo} takes no target. --target-return and --target-episode are for dt, cdt and bdt.")
        if None not in targets:
            raise SettingError("Give --target-return or --target-episode, not both.")
        if needs == "rewards" and not (self.has_answers or self.true_reward) and self.target_episode is None:
            raise SettingError(f"{algo} needs rewards. Learn them by --teacher or --preferences, or use --true-reward.")
        if self.relabelled is not None and not (self.has_answers and needs == "rewards"):
            raise SettingError("--relabelled needs a learned reward: --teacher or --preferences, and an algo like iql.")

    def _check_paths(self) -> None:
        if self.out.is_file():
            raise DataError(f"{self.out} is a file. Give --out a folder.")
        if (self.out / MODEL_FILE).exists():
            raise DataError(f"{self.out} holds a finished run, which is never overwritten. Choose another --out.")
        if self.relabelled is not None:
            check_destination(self.relabelled)

    def _make_env(self) -> VecEnv | None:
        if (env_id := self.env) is None:
            return None
        try:
            return DummyVecEnv([lambda: Monitor(gym.make(env_id))] * min(self.eval_episodes, MAX_EVALUATION_ENVS))
        except (gym.error.Error, ImportError) as error:
            raise SettingError(f"Cannot make the env {env_id!r}: {error}") from error

    def _rehearse(self, data: Trajectories) -> None:
        """Meet what the learner cannot take now, on two steps, before anybody has answered a question."""
        if (self.target_episode or 0) >= len(data.terminated):
            raise SettingError(f"--target-episode is too large: the last episode is {len(data.terminated) - 1}.")
        steps = Trajectories.from_episodes([data.episodes[0].window(0, 2)], action_space=data.spaces()[1])
        learner, options = (BC, {}) if self.learner.learns_from == "preferences" else (self.learner, self.options)
        model: Any = learner(steps.with_rewards(0.0), device=self.device, **options)
        if self.target_return is not None:
            model.set_target(self.target_return)

    def _get_answers(
        self, data: Trajectories, say: Callable[[str], None]
    ) -> tuple[PreferenceDataset | None, RewardModel | None]:
        """The answers, and their reward model if the learner needs one."""
        needs, overrides = self.learner.learns_from, self.overrides
        if needs == "nothing" and self.has_answers:
            say(f"{self.algo} imitates every step alike, so it uses no answers.")
        if needs == "nothing" or not self.has_answers:
            return None, None
        if self.preferences is not None:
            answers = _read_preferences(self.preferences, data, overrides.get("segment_length"))
            if needs == "preferences":
                return answers, None
            return answers, fit_reward(answers, self.method, self.seed, self.device, **overrides)
        if needs == "preferences" and self.method == "default" and "sampler" not in overrides:
            overrides = overrides | {"sampler": "uniform", "rounds": 1}  # there is no reward to be unsure about
        teacher = self._make_teacher(data, say)
        where: dict[str, Any] = {"run_dir": self.out, "resume": self.teacher == "human"}
        say(f"Asking the {self.teacher} teacher up to {self.max_queries} questions.")
        answers, reward_model = query_dataset(
            data, teacher, self.max_queries, self.method, seed=self.seed, device=self.device, **(where | overrides)
        )
        return answers, reward_model if needs == "rewards" else None

    def _make_teacher(self, data: Trajectories, say: Callable[[str], None]) -> Any:
        if self.teacher == "regret":
            data.require_rewards("The regret teacher")
            say("Fitting the regret teacher's state values to the dataset's rewards.")
            return {"regret": {"value": IQL(data, seed=self.seed, device=self.device).learn(self.steps).predict_values}}
        return {"human": {"env_id": self.env}} if self.teacher == "human" else self.teacher

    def _with_rewards(self, data: Trajectories, reward_model: RewardModel | None) -> Trajectories:
        """The data as the learner may see it: with its own rewards only if they were asked for."""
        if reward_model is None:
            return data if self.true_reward else data.with_rewards(None)
        reward_model.save(self.out / "reward.safetensors")
        data = relabel(data, reward_model)
        if self.relabelled is not None:
            data.save(self.relabelled)
        return data

    def _train(self, data: Trajectories, answers: PreferenceDataset | None) -> OfflineLearner:
        board = str(self.out / "tensorboard")
        answers = answers if self.learner.learns_from == "preferences" else None
        model = self.learner(data, answers, seed=self.seed, device=self.device, tensorboard_log=board, **self.options)
        if self.target_return is not None:
            model.set_target(self.target_return)
        if self.target_episode is not None:
            model.imitate(data.episodes[self.target_episode])
        return model.learn(self.steps, progress_bar=True)


def _read_preferences(path: Path, data: Trajectories, segment_length: int | None) -> PreferenceDataset:
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        return read_index_pairs(path, data, segment_length)
    answers = PreferenceDataset.load(path)
    data.check_fits(answers.layout, str(path))
    return PreferenceDataset(answers.answers, data.layout)
