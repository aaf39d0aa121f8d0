import numpy as np
import pytest
import torch as th
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from sb3_pref.compute.seeding import private_torch_rng
from sb3_pref.rewards.networks import Mlp


def build(shape, **options):
    with private_torch_rng(np.random.default_rng(0)):
        return Mlp(**options).build(20, 3), th.randn(*shape, 20, requires_grad=True)


def member_by_member(ensemble, features):
    rewards = []
    for member in range(3):
        values = features
        for index, (weight, bias) in enumerate(zip(ensemble.weights, ensemble.biases)):
            values = getattr(functional, ensemble.config.activation)(values) if index else values
            values = functional.linear(values, weight[member], bias[member])
        rewards.append(values[..., 0].tanh())
    return th.stack(rewards)


def errors(ensemble, features):
    results = [
        [rewards.detach(), *th.autograd.grad(rewards.exp().sum(), [features, *ensemble.parameters()])]
        for rewards in (ensemble(features), member_by_member(ensemble, features))
    ]
    return [float((found - expected).norm() / expected.norm()) for found, expected in zip(*results)]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    hidden=st.sampled_from([(), (32, 16), (128,), (128, 40, 8)]),
    activation=st.sampled_from(["leaky_relu", "relu", "tanh"]),
    shape=st.sampled_from([(1, 1), (3, 50), (67, 51)]),
)
def test_every_size_gives_the_rewards_and_gradients_of_separate_members(hidden, activation, shape):
    of_rewards, *of_gradients = errors(*build(shape, hidden=hidden, activation=activation))
    assert of_rewards < 1e-5
    assert max(of_gradients) < 5e-3  # rounding can put a single unit on the other side of zero


@pytest.mark.parametrize("hidden", [(32, 32), (128, 128)])
def test_lower_precision_stays_close(hidden):
    ensemble, features = build((20, 50), hidden=hidden)
    ensemble.exact = False
    assert max(errors(ensemble, features)) < 0.1
