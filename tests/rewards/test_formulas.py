"""Hand-worked values of the losses, crops, pseudo-labels, filters and ranked lists."""

import numpy as np
import pytest
import torch as th
from hypothesis import given
from hypothesis import strategies as st

from sb3_pref.data import Answer
from sb3_pref.rewards import Crops, LabelFilter, Loss, PseudoLabels, Regularizer
from sb3_pref.rewards.augmentations import implied_pairs
from tests.toys import segment


def cost(spec, first, second, label, steps=25):
    loss = Loss.make(spec)
    first, second, label, steps = (th.tensor(float(value)) for value in (first, second, label, steps))
    return loss(loss.log_odds(first, second, steps), label).item()


@pytest.mark.parametrize(("label", "expected"), [(1, 0.3133), (0, 1.3133), (0.5, 0.8133)])
def test_bradley_terry(label, expected):
    assert cost("bradley_terry", 2, 3, label) == pytest.approx(expected, abs=1e-4)


@given(st.floats(-9, 9), st.floats(-9, 9), st.sampled_from([0, 0.5, 1]), st.sampled_from(["bradley_terry", "linear"]))
def test_swapping_the_segments_and_the_label_changes_nothing(first, second, label, name):
    assert cost(name, first, second, label) == pytest.approx(cost(name, second, first, 1 - label), abs=1e-4)


def test_per_step_odds_compare_mean_rewards():
    assert cost({"bradley_terry": {"per_step": 5}}, 0, 5, 1, steps=25) == pytest.approx(0.3133, abs=1e-4)


def test_a_lapse_rate_bounds_the_loss():
    lapse = {"bradley_terry": {"lapse": 0.1}}
    assert np.exp(-cost(lapse, 0, 1, 1)) == pytest.approx(0.7080, abs=1e-4)
    assert (cost(lapse, 0, 99, 1), cost(lapse, 99, 0, 1)) == pytest.approx((0.0513, 2.9957), abs=1e-4)


def test_the_linear_score_is_a_ratio_and_feels_a_shift():
    assert np.exp(-cost("linear", -5, 15, 1)) == pytest.approx(2 / 3, abs=1e-5)
    assert cost("linear", 0, 20, 1) != pytest.approx(cost("linear", -5, 15, 1))


def test_crops_share_a_length_and_start_independently():
    th.manual_seed(0)
    crops, lengths, running = Crops(count=500), th.full((2, 1), 50), th.zeros(2, 1, dtype=th.bool)
    counted, steps = crops.scores(th.ones(1, 2, 1, 50), lengths, running)
    assert th.equal(counted[:, 0], counted[:, 1]) and th.equal(counted[:, 0], steps.float())
    assert set(steps.flatten().tolist()) == set(range(35, 46))
    positions, _ = crops.scores(th.arange(50.0).expand(1, 2, 1, 50), lengths, running)
    assert (positions[:, 0] != positions[:, 1]).float().mean() > 0.8


@given(st.integers(1, 20))
def test_crops_keep_a_termination_and_how_early_it_came(length):
    lengths = th.tensor([[length], [20]])
    terms = (th.arange(20) < lengths[..., None]).float()[None]
    terms[0, 0, 0, length - 1] += 1000
    scores, _ = Crops().scores(terms, lengths, th.tensor([[True], [False]]))
    assert (scores[:, 0] - scores[:, 1] == 1000 + length - 20).all()


def test_pseudo_labels_count_only_sure_pairs_but_divide_by_all():
    assert PseudoLabels().label(th.tensor([4.59, 4.60, -4.60]))[1].tolist() == [0, 1, 1]
    labels, trust = PseudoLabels().label(th.tensor([4.0, 5.0]))
    assert (Loss()(th.tensor([4.0, 3.0]), labels) * trust).mean().item() == pytest.approx(0.0243, abs=1e-4)


def test_rime_keeps_drops_and_flips():
    rime = LabelFilter.make("rime")
    assert rime.bound == pytest.approx(18.42 + 3, abs=0.01)
    rime.worst_trusted, rime.trusted_losses.var = 0.1, 0.0
    assert rime.bound == pytest.approx(2.3526, abs=1e-4)
    kept, labels = rime(np.array([0.9, 0.1, 0.01, 0.0005, 1e-9]), np.array([1, 1, 1, 1, 0.5]))
    assert kept.tolist() == [True, True, False, True, False]
    assert labels.tolist() == [1, 1, 1, 0, 0.5]
    assert rime.worst_trusted == pytest.approx(0.1 + 0.1 * (2.3026 - 0.1), abs=1e-4)


def test_the_held_out_penalty_follows_the_gap():
    l2 = Regularizer.make("held_out_l2")
    seen = [l2.adapt(1.0, held_out) or l2.current_weight for held_out in (1.3, 2.0, 1.0, 1.0)]
    assert seen[0] == l2.weight and np.sign(np.diff(seen)).tolist() == [1, -1, -1]


def test_a_list_of_groups_2_1_3_implies_15_pairs_of_which_4_tie():
    a, b, c, d, e, f = (segment([value]) for value in (0, 0, 1, 2, 2, 2))
    said = [(a, b, "tie"), (c, a, "first"), (c, d, "second"), (e, d, "tie"), (f, e, "tie")]
    pairs, labels = implied_pairs([Answer(*answer) for answer in said])
    assert (len(pairs), labels.count(0.5)) == (15, 4)
    assert labels == [0.5 + np.sign(second.rewards[0] - first.rewards[0]) / 2 for first, second in pairs]
