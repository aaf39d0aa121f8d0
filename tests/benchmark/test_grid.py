import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sb3_pref.benchmark.grid import BASELINE, Grid
from sb3_pref.benchmark.training import check
from sb3_pref.errors import PreferenceError

TEXT = """
seeds: 2
teachers: [oracle, mistake]
defaults:
  steps: 1e4
  hyperparams: {learning_rate: 3e-4, policy_kwargs: {net_arch: [8], n_critics: 3}}
tasks:
  swing: {env: Pendulum-v1, budgets: {B: 10, 2B: 20}, callback: {rounds: 4, segment_length: 9}}
  climb: {env: MountainCarContinuous-v0, budgets: {B: 50}, hyperparams: {gamma: 0.9}}
methods:
  pebble:
  qpa-norm:
    method: qpa
    callback: {rounds: 2}
    hyperparams: {policy_kwargs: {layer_norm: true}}
    tasks: swing
    teachers: [oracle]
    budgets: [2B]
    seeds: [7]
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "grid.yml").write_bytes(text.encode(encoding))
        return Grid.load(tmp_path / "grid.yml").runs()

    return load


def test_a_method_is_narrowed_and_its_settings_are_laid_over_the_tasks(load):
    runs = load(TEXT)
    [run] = [run for run in runs if run.method == "qpa-norm"]
    assert (run.task, run.seed, run.steps) == ("swing", 7, 10_000)
    assert run.callback == {"rounds": 2, "segment_length": 9, "method": "qpa", "teacher": "oracle", "max_queries": 20}
    policy_kwargs = {"net_arch": [8], "n_critics": 3, "layer_norm": True}
    assert run.hyperparams == {"learning_rate": 0.0003, "policy_kwargs": policy_kwargs}
    assert sum(run.method == "pebble" for run in runs) == 2 * 3 * 2
    assert [run.callback for run in runs if run.method == BASELINE] == [{}] * 4
    check(runs)


def test_a_task_can_give_one_method_options_of_its_own(load):
    runs = load(TEXT.replace("budgets: {B: 50},", "budgets: {B: 50}, by_method: {pebble: {rounds: 7}},"))
    assert {(run.task, run.method) for run in runs if run.callback.get("rounds") == 7} == {("climb", "pebble")}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(*[st.integers(1, 3)] * 5)
def test_every_combination_is_run_once_under_its_own_name(methods, teachers, budgets, tasks, seeds):
    task = {"env": "Pendulum-v1", "steps": 5, "budgets": list(range(1, budgets + 1))}
    content = {
        "tasks": {f"task{n}": task for n in range(tasks)},
        "methods": ["pebble", "qpa", "rune"][:methods],
        "teachers": ["oracle", "skip", "equal"][:teachers],
        "seeds": seeds,
    }
    names = [run.name for run in Grid.model_validate(content).runs()]
    assert len(names) == len(set(names)) == (methods * teachers * budgets + 1) * tasks * seeds


def test_only_the_runs_whose_settings_changed_get_new_names(load):
    before, after = load(TEXT), load(TEXT.replace("gamma: 0.9", "gamma: 0.8"))
    assert all((old.name == new.name) == (old.task == "swing") for old, new in zip(before, after))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_grid(load, encoding):
    assert load(TEXT.replace("\n", "\r\n"), encoding) == load(TEXT)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds: 2", "seed: 2", "Did you mean 'seeds'"),
        ("seeds: 2", "seeds: 99999999999", "more than 100,000 runs"),
        ("tasks: swing", "tasks: swung", "Did you mean 'swing'"),
        ("budgets: [2B]", "budgets: [3B]", "Unknown budget"),
        ("budgets: {B: 50},", "budgets: {B: 50}, by_method: {peble: {}},", "Did you mean 'pebble'"),
        ("climb:", "swing:", "'swing' appears twice"),
        ("climb:", "../climb:", "pattern"),
        ("pebble:", "peble:", "Did you mean 'pebble'"),
        ("pebble:", "true-reward:", "baseline_seeds"),
        ("rounds: 2", "round: 2", "Did you mean 'rounds'"),
        ("rounds: 2", "max_queries: 2", "Remove it"),
        ("gamma:", "gama:", "Did you mean 'gamma'"),
        ("env: Pendulum-v1", "env: Pendulum-v1, algo: sarsa", "Unknown algo"),
        ("Pendulum-v1", "Pendulm-v1", "Pendulum"),
        ("mistake]", "human]", "unattended"),
        ("B: 50", "B: -5", "greater than 0"),
        ("methods:", "methods: [", "line"),
        (TEXT, "", "a grid is a mapping"),
        (TEXT, "[" * 5000, "nested too deeply"),
        (TEXT, "a: &a [*a, *a]", "too large"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named_before_anything_runs(load, old, new, message):
    with pytest.raises(PreferenceError, match=message):
        check(load(TEXT.replace(old, new)))


def test_aliases_cannot_blow_a_small_file_up(load):
    nested = [0]
    for _ in range(30):
        nested = [nested] * 9
    with pytest.raises(PreferenceError, match="too large"):
        load(yaml.dump({"defaults": nested}))


@pytest.mark.parametrize(("name", "count"), [("b-pref", 8 * 10 * (6 * 2 + 1)), ("compact", 4 * 29 + 2 * 19 + 6)])
def test_the_packaged_grids_pass_the_checks(name, count):
    runs = Grid.load(name).runs()
    check(runs)
    assert len(runs) == count
