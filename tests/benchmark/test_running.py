import pytest
import yaml
from typer.testing import CliRunner

from sb3_pref.benchmark.folder import ResultFolder
from sb3_pref.benchmark.grid import Grid
from sb3_pref.benchmark.training import train
from sb3_pref.cli import app
from sb3_pref.errors import SettingError

pytestmark = pytest.mark.usefixtures("toy_tasks")
TASK = {
    "env": "bench_toys:PushRight-v0",
    "steps": 240,
    "budgets": 20,
    "metric": "success",
    "hyperparams": {"learning_rate": 0.01, "batch_size": 32, "ent_coef": 0.05, "gamma": 0.5, "n_steps": 2,
                    "learning_starts": 80, "train_freq": [2, "step"], "policy_kwargs": {"net_arch": [8]}},
    "callback": {"segment_length": 2, "rounds": 1, "max_steps": 40, "catch_up_updates": 0},
}  # fmt: skip


def grid_of(task, **more):
    return {
        "seeds": 1,
        "evaluation": {"points": 4, "episodes": 1, "final_episodes": 3},
        "tasks": {"push": task},
        **more,
    }


def test_runs_learn_from_the_true_reward_and_from_answers_and_record_how():
    baseline, taught = map(train, Grid.model_validate(grid_of(TASK, methods=["default"])).runs())
    for result in (baseline, taught):
        assert [point.step for point in result.curve] == [60, 120, 180, 240]
        assert result.scores()[-1] == 1
        assert result.curve[-1].mean_return > 5
        assert len(result.training_returns) == 24
        assert {"torch", "sb3", "gymnasium"} < result.versions.keys()
    assert abs(baseline.random_return) < 3
    assert taught.answers == taught.curve[-1].logged["queries/asked"] == 20
    assert train(taught.run).scores() == taught.scores()


@pytest.mark.parametrize(
    "changes",
    [
        {"algo": "PPO", "n_envs": 2, "normalize": True, "hyperparams": {"n_steps": 32, "clip_range": "lin_0.4"}},
        {"algo": "td3", "hyperparams": {"noise_std": 0.1, "policy_kwargs": {"activation_fn": "torch.nn.Tanh"}}},
    ],
)
def test_plain_values_stand_for_schedules_noise_and_classes(changes):
    [run] = Grid.model_validate(grid_of(TASK | changes | {"steps": 104}, methods="default", baseline_seeds=0)).runs()
    assert train(run).answers == 20


def test_a_grid_survives_a_crash_and_then_does_only_what_is_left(tmp_path):
    fuse, short = tmp_path / "fuse", TASK | {"steps": 20}
    fuse.touch()
    content = grid_of(short, tasks={"crash": short | {"env_kwargs": {"fuse": str(fuse)}}, "sound": short})
    (tmp_path / "grid.yml").write_text(yaml.safe_dump(content))
    folder, command = (
        ResultFolder(tmp_path / "out"),
        ["bench", str(tmp_path / "grid.yml"), "--out", str(tmp_path / "out")],
    )

    assert CliRunner().invoke(app, [*command, "--dry-run"]).output.startswith("2 runs, 2 to do")
    assert not folder.path.exists()
    assert CliRunner().invoke(app, [*command, "--jobs", "2"]).exit_code == 1
    crash, sound = folder.plan().runs
    assert "SIGKILL" in folder.failure_path(crash).read_text()
    written = folder.result_path(sound).stat().st_mtime_ns

    assert CliRunner().invoke(app, command).exit_code == 0
    assert [result.run.task for result in folder.results()] == ["crash", "sound"]
    assert folder.result_path(sound).stat().st_mtime_ns == written
    assert not folder.failure_path(crash).exists()


def test_an_env_without_a_time_limit_is_refused_rather_than_evaluated_for_ever():
    [run] = Grid.model_validate(grid_of(TASK | {"env": "Blackjack-v1"})).runs()
    with pytest.raises(SettingError, match="max_episode_steps"):
        train(run)
