"""The packaged Zoo files, through the unmodified RL Zoo."""

import sys
from pathlib import Path

import gymnasium as gym
import pytest
import yaml
from rl_zoo3.enjoy import enjoy
from rl_zoo3.utils import get_callback_list
from typer.testing import CliRunner

from sb3_pref import PreferenceDataset
from sb3_pref.cli import app
from sb3_pref.cli.train import HYPERPARAMS
from sb3_pref.errors import SettingError, WiringError

pytestmark = pytest.mark.usefixtures("in_tmp_path")
QUICK = {"teacher": "oracle", "max_queries": 4, "max_steps": 2, "rounds": 2, "catch_up_updates": 1, "segment_length": 5}


@pytest.fixture(autouse=True)
def keep_argv(monkeypatch):
    monkeypatch.setattr(sys, "argv", list(sys.argv))


def train(algo, env, *arguments, settings=(), **options):
    """Train briefly on the packaged entry."""
    callback = f"callback:{[{'sb3_pref.QueryCallback': QUICK | options}]!r}"
    small = (
        ["n_steps:8", "batch_size:16"] if algo == "ppo" else ["learning_starts:40", "train_freq:8", "buffer_size:500"]
    )
    command = ["train", "--algo", algo, "--env", env, "-n", "96", "--eval-episodes", "1", "--verbose", "0", *arguments]
    CliRunner().invoke(app, [*command, "-params", callback, "n_envs:2", *small, *settings], catch_exceptions=False)
    return Path("logs", algo)


@pytest.mark.parametrize("path", sorted(HYPERPARAMS.rglob("*.yml")), ids=lambda path: path.name)
def test_every_entry_names_a_real_env_and_valid_options(path):
    entries = yaml.safe_load(path.read_text())
    assert "default" in entries
    for env_id, entry in entries.items():
        assert env_id == "default" or env_id in gym.registry
        assert len(get_callback_list(entry)) == 1


@pytest.mark.parametrize(
    ("algo", "env"),
    [
        ("sac", "Pendulum-v1"),
        ("td3", "Pendulum-v1"),
        ("tqc", "Pendulum-v1"),
        ("ppo", "Pendulum-v1"),
        ("dqn", "Acrobot-v1"),
    ],
)
def test_zoo_trains_evaluates_and_plays_back(algo, env, capsys):
    logs = train(algo, env, "--eval-freq", "90")
    assert len(PreferenceDataset.load(logs / f"{env}_1").answers) == 4
    assert (logs / f"{env}_1" / "best_model.zip").exists()
    sys.argv = f"enjoy --algo {algo} --env {env} -f logs --no-render -n 501".split()
    enjoy()
    assert "Episode Reward" in capsys.readouterr().out


def test_trained_agent_continues_with_the_same_answers_and_the_remaining_budget():
    logs = train("sac", "Pendulum-v1", "--save-replay-buffer")
    train("sac", "Pendulum-v1", "--trained-agent", str(logs / "Pendulum-v1_1" / "Pendulum-v1.zip"), max_queries=6)
    first, second = ([a.key for a in PreferenceDataset.load(logs / f"Pendulum-v1_{n}").answers] for n in (1, 2))
    assert (len(first), len(second)) == (4, 6) and second[:4] == first


def test_zoo_tunes_and_does_not_take_a_mistake_for_a_bad_trial():
    tuning = ["-optimize", "--n-trials", "2", "--n-evaluations", "1", "--sampler", "random", "--no-optim-plots"]
    assert list(train("dqn", "CartPole-v1", *tuning).glob("report_*.csv"))
    with pytest.raises(WiringError, match="entries"):
        train("dqn", "CartPole-v1", *tuning, inputs={"observations": [9]})


def test_options_replace_those_of_the_file(monkeypatch):
    monkeypatch.setattr("rl_zoo3.train.train", lambda: None)
    CliRunner().invoke(app, "train --teacher human --max-queries 7 -params gamma:0.5", catch_exceptions=False)
    *_, callback, gamma = sys.argv
    assert callback == "callback:[{'sb3_pref.QueryCallback': {'teacher': 'human', 'max_queries': 7}}]"
    assert gamma == "gamma:0.5" and "--eval-freq" in sys.argv


@pytest.mark.parametrize(
    ("teacher", "evaluates"),
    [("mistake", True), ({"human": {"wait": True}}, False), ("tests.toys.prefers_high_actions", False)],
)
def test_no_best_model_is_picked_by_a_reward_that_the_teacher_does_not_follow(teacher, evaluates, monkeypatch):
    monkeypatch.setattr("rl_zoo3.train.train", lambda: None)
    entry = {"callback": [{"sb3_pref.QueryCallback": {"teacher": teacher}}]}
    Path("mine.yml").write_text(yaml.safe_dump({"Pendulum-v1": entry}))
    CliRunner().invoke(app, "train --conf-file mine.yml", catch_exceptions=False)
    assert ("--eval-freq" not in sys.argv) == evaluates


def test_an_algorithm_without_a_file_is_named():
    with pytest.raises(SettingError, match="dqn, ppo, sac"):
        CliRunner().invoke(app, "train --algo a2c", catch_exceptions=False)


def test_the_demo_reports_returns_and_leaves_a_plot_and_a_log():
    output = CliRunner().invoke(app, "demo --steps 220 --max-queries 1", catch_exceptions=False).output
    assert "True return before" in output and "True return after 1 answers" in output
    [folder] = Path("runs").iterdir()
    assert f"tensorboard --logdir {folder}" in output
    assert (folder / "returns.png").exists() and list(folder.glob("SAC_1/events*"))
