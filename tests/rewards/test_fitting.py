"""The trainer learns what it should, and each preset's mechanism does its job."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import safetensors.torch
import torch as th
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from sb3_pref import PRESETS, PreferenceDataset, RewardModel, fit_reward
from sb3_pref.data import Answer, Segment, Transitions
from sb3_pref.data.tensor_file import read_tensors, write_tensors
from sb3_pref.errors import DataError, SettingError
from sb3_pref.rewards import Loss, RewardNetwork, RewardTrainer
from tests.toys import LAYOUT, accuracy, judged_pairs, segment

SMALL = {"network": {"mlp": {"hidden": [16]}}, "learning_rate": 1e-2}
ROWS = np.random.default_rng(0).normal(size=(40, 3)), np.random.default_rng(1).normal(size=(40, 2))


def trainer(method, **overrides):
    return RewardTrainer(
        PRESETS[method].replace(**SMALL | overrides), LAYOUT, np.random.default_rng(0), th.device("cpu")
    )


@pytest.mark.parametrize("method", PRESETS)
def test_each_preset_predicts_new_answers(method):
    model = fit_reward(judged_pairs(60, 0), method, seed=0, max_steps=60, **SMALL)
    assert accuracy(model, judged_pairs(100, 1)) > 0.85


@pytest.mark.parametrize(
    ("method", "off"),
    [
        ("christiano", {"loss": "bradley_terry"}),
        ("christiano", {"regularizer": None}),
        ("christiano", {"normalize_reward": False}),
        ("surf", {"crops": None}),
        ("surf", {"pseudo_labels": {"weight": 0}}),
        ("rime", {"warmup_epochs": 0}),
        ("qpa", {"crops": None}),
        ("lire", {"loss": "bradley_terry"}),
        ("lire", {"implied_pairs": False}),
    ],
)
def test_switching_a_presets_part_off_changes_the_reward(method, off):
    parts = [segment([value] * 10, seed=value + 4) for value in range(-4, 5)]
    chain = PreferenceDataset(Answer(worse, better, "second") for worse, better in pairwise(parts))
    on, without = (fit_reward(chain, method, 0, max_epochs=25, **SMALL | change) for change in ({}, off))
    assert not np.allclose(on.predict(*ROWS), without.predict(*ROWS), atol=1e-4)


def test_bootstrap_holds_out_the_same_third_from_each_member():
    fitting, pairs = trainer("christiano"), [(a.first, a.second) for a in judged_pairs(300, 0).answers]
    weights = fitting._weights(pairs)
    assert (weights == 0).float().mean().item() == pytest.approx(1 / np.e, abs=0.05)
    assert th.equal(weights[:, :10], fitting._weights(pairs[:10])) and not th.equal(weights[0], weights[1])


def test_the_bayesian_bootstrap_weighs_answers_anew_for_each_member_and_fit():
    fitting = trainer("default", bootstrap="bayesian")
    pairs = [(a.first, a.second) for a in judged_pairs(300, 0).answers]
    weights = fitting._weights(pairs)
    assert (weights.mean().item(), weights.std().item()) == pytest.approx((1, 1), abs=0.1) and weights.min() > 0
    assert not th.equal(weights, fitting._weights(pairs)) and not th.equal(weights[0], weights[1])


def test_the_default_is_bent_less_by_wrong_answers_than_without_its_lapse():
    def score(seed, **changes):
        clean = judged_pairs(40, seed).answers
        noisy = [replace(a, first=a.second, second=a.first) if n < 6 else a for n, a in enumerate(clean)]
        return accuracy(fit_reward(PreferenceDataset(noisy), seed=seed, max_epochs=100, **changes), new)

    new, trusting = judged_pairs(300, 9), {"bradley_terry": {"per_step": 3}}
    tolerant, bent = (np.mean([score(seed, **change) for seed in range(4)]) for change in ({}, {"loss": trusting}))
    assert tolerant > bent + 0.05


def test_a_member_learns_nothing_from_an_answer_that_its_resample_leaves_out(monkeypatch):
    fitting = trainer("pebble", ensemble_size=2, target_accuracy=None)
    low, high = segment([-1] * 9, seed=0), segment([1] * 9, seed=1)
    monkeypatch.setattr(fitting, "_weights", lambda pairs: th.eye(2))
    fitting.fit([Answer(low, high, "second"), Answer(low, high, "first")])
    first, second = fitting.log_odds([(low, high)])[:, 0]
    assert first > 1 and second < -1


def test_forgetting_moves_the_weights_its_share_of_the_way_to_new_ones():
    fitting = trainer("default")
    weights = next(fitting.model.parameters())
    weights.data.fill_(100)
    fitting.forget(0.25)
    np.testing.assert_allclose(weights.detach(), 75, atol=0.2)


def test_the_sparse_prior_charges_actions_more_and_fades_with_the_answers():
    fitting = trainer("default", network={"mlp": {"hidden": [4]}}, ensemble_size=1)
    for weights in fitting.model.parameters():
        weights.data.fill_(1)
    # Each input's norm is 2. There are three observed entries, two of the action, and 24 weights.
    expected = 2 * (3 * 0.1 + 2 * 1.0) + 0.01 * 24
    assert fitting.parts.regularizer.penalty(fitting.model, 10).item() == pytest.approx(expected / 10)


def test_segments_score_the_same_in_groups_as_together(monkeypatch):
    fitting, segments = trainer("default"), [segment(range(n), seed=n) for n in range(1, 9)]
    together = fitting.scores(segments)
    monkeypatch.setattr("sb3_pref.rewards.model.CHUNK_NUMBERS", 120)
    np.testing.assert_allclose(fitting.scores(segments), together, atol=1e-5)


def test_rime_sets_wrong_answers_aside_and_leaves_them_stored():
    clean = judged_pairs(80, 0).answers
    noisy = [replace(a, first=a.second, second=a.first) if n % 5 == 0 else a for n, a in enumerate(clean)]
    fitting = trainer("rime", max_epochs=150, warmup_epochs=5)
    report = fitting.fit(noisy)
    assert 8 <= report.dropped + report.flipped <= 24
    assert [a.verdict for a in noisy] == [a.verdict for a in clean]
    assert accuracy(fitting.model, judged_pairs(100, 1)) > 0.9


def test_a_warm_start_copies_a_given_reward():
    fitting, steps = trainer("rime"), Transitions(*ROWS, None, np.zeros(40, bool))
    target = np.tanh(ROWS[0][:, 1] / 2).astype(np.float32)
    fitting.imitate(steps, target, n_steps=150)
    np.testing.assert_allclose(fitting.model.predict(*ROWS), target, atol=0.1)


def test_ties_do_not_keep_a_fit_from_stopping_early():
    answers = [Answer(segment([-1] * 9), segment([1] * 9), "second"), Answer(segment([0] * 9), segment([0] * 9), "tie")]
    assert trainer("pebble").fit(answers).steps < 50


@pytest.mark.parametrize("wage", [1, -1])
@pytest.mark.parametrize("method", ["default", "christiano", "pebble", "qpa"])
def test_the_sign_of_the_reward_says_whether_ending_is_good(method, wage):
    ends = [segment([0] * (1 + n % 7), True, seed=n) for n in range(30)]
    answers = [Answer(end, segment([0] * 8, seed=99 + n), ("first", "second")[wage > 0]) for n, end in enumerate(ends)]
    model = fit_reward(PreferenceDataset(answers), method, 0, max_steps=50, target_accuracy=None, **SMALL)
    assert np.mean(np.sign(model.predict(ROWS[0] * [0, 1, 1], ROWS[1])) == wage) > 0.9


def test_without_terminations_a_normalised_reward_has_mean_0_and_spread_1():
    dataset = judged_pairs(20, 0)
    steps = Transitions.of([s for a in dataset.answers for s in (a.first, a.second)])
    members = fit_reward(dataset, max_steps=10).predict_members(steps)
    np.testing.assert_allclose([members.mean(1), members.std(1) - 1], 0, atol=1e-4)


def test_the_reward_ignores_what_it_is_not_shown():
    model = fit_reward(judged_pairs(8, 0), inputs={"observations": [0, 2], "actions": False}, max_steps=3)
    observations, actions = ROWS
    np.testing.assert_array_equal(
        model.predict(observations, actions), model.predict(observations * [1, 9, 1], -actions)
    )
    assert not np.allclose(model.predict(observations, actions), model.predict(observations * [1, 1, 9], actions))


@pytest.mark.parametrize(
    "inputs", [{"observations": [3]}, {"observations": ["arm"]}, {"observations": [], "actions": []}]
)
def test_inputs_that_do_not_exist_are_refused(inputs):
    with pytest.raises(SettingError):
        fit_reward(judged_pairs(2, 0), inputs=inputs)


def test_a_reward_is_learned_from_pixels_and_from_chosen_keys():
    rng = np.random.default_rng(0)

    def clip(level):
        states = {"camera": rng.integers(level, level + 50, (3, 12, 12, 1), np.uint8), "junk": np.full((3, 1), np.nan)}
        return Segment(states, np.zeros(2, int))

    def answers():
        return PreferenceDataset(Answer(clip(n), clip(n + 60), "second") for n in rng.integers(140, size=20))

    model = fit_reward(answers(), seed=0, inputs={"observations": ["camera"]}, max_steps=40)
    assert accuracy(model, answers()) > 0.9


@pytest.fixture(scope="module")
def fitted():
    return fit_reward(judged_pairs(8, 0), seed=0, inputs={"next_observations": True}, max_steps=5)


@settings(max_examples=8)
@given(st.integers(0, 3000))
def test_a_reward_does_not_depend_on_its_batch(fitted, count):
    observations, actions = (np.resize(array, (count, array.shape[1])) for array in ROWS)
    expected = np.resize(fitted.predict(*ROWS, ROWS[0]), count)
    np.testing.assert_allclose(fitted.predict(observations, actions, observations), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (ROWS, "next_observations"),
        ((ROWS[0][0], ROWS[1][0], ROWS[0][0]), "batch axis"),
        ((*ROWS, ROWS[0][:5]), "5 next"),
    ],
)
def test_predict_names_a_bad_batch(fitted, arguments, message):
    with pytest.raises(DataError, match=message):
        fitted.predict(*arguments)


def test_a_saved_reward_is_one_file_that_gives_the_same_rewards(fitted, tmp_path):
    fitted.save(tmp_path / "reward.safetensors")
    state = th.get_rng_state()
    loaded = RewardModel.load(str(tmp_path / "reward.safetensors"))
    np.testing.assert_array_equal(loaded.predict(*ROWS, ROWS[0]), fitted.predict(*ROWS, ROWS[0]))
    assert len(list(tmp_path.iterdir())) == 1 and th.equal(state, th.get_rng_state())


@pytest.mark.parametrize(
    ("version", "change", "message"),
    [
        (2, {}, "newer"),
        (1, {"network": "os.system"}, "import that class"),
        (1, {"options": {"hidden": [10**6] * 2}}, "match"),
    ],
)
def test_a_reward_file_is_not_trusted(fitted, tmp_path, version, change, message):
    fitted.save(path := tmp_path / "reward.safetensors")
    tensors, header = read_tensors(path, "reward model", 1)
    write_tensors(path, "reward model", version, tensors, header | change)
    with pytest.raises(DataError, match=message):
        RewardModel.load(path)


@pytest.mark.parametrize("content", [b"", b"not a model", safetensors.torch.save({"x": th.ones(1)})])
def test_another_file_is_named_as_no_reward(tmp_path, content):
    (path := tmp_path / "other").write_bytes(content)
    with pytest.raises(DataError, match="saved reward model"):
        RewardModel.load(path)


class Straight(RewardNetwork):
    def member(self, n_features):
        return nn.Linear(n_features, 1)


class Hinge(Loss):
    def __call__(self, log_odds, labels):
        return (1 - log_odds * (2 * labels - 1)).relu()


def test_a_users_network_and_loss_plug_in_and_save(tmp_path):
    model = fit_reward(judged_pairs(40, 0), seed=0, network=Straight, loss=Hinge(), max_steps=100)
    model.save(tmp_path / "reward.safetensors")
    assert accuracy(RewardModel.load(tmp_path / "reward.safetensors"), judged_pairs(100, 1)) > 0.85


def test_fitting_repeats_with_its_seed_and_leaves_global_generators_alone():
    state = th.get_rng_state()
    first, second = (fit_reward(judged_pairs(8, 0), seed=3, max_steps=5).predict(*ROWS) for _ in range(2))
    assert np.array_equal(first, second) and th.equal(state, th.get_rng_state())
