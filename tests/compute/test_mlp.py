import numpy as np
import pytest
import torch as th
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3.common.torch_layers import create_mlp
from torch import nn

from sb3_pref.compute import mlp
from sb3_pref.compute.adam import LeanAdam
from sb3_pref.compute.seeding import private_torch_rng


@pytest.fixture
def with_bf16(monkeypatch):
    """Take the bfloat16 path on any processor, emulated if need be."""
    monkeypatch.setattr(mlp, "has_bf16", lambda device: True)


def problem(hidden, rows, layer_norm=False, n_out=3, slope=0.0):
    with private_torch_rng(np.random.default_rng(rows)):
        norms = [nn.LayerNorm] if layer_norm else []
        network = nn.Sequential(*create_mlp(10, n_out, hidden, lambda: nn.LeakyReLU(slope), post_linear_modules=norms))
        return network, th.randn(rows, 10, requires_grad=True), th.randn(rows, n_out)


def errors_against_autograd(network, inputs, upstream, **options):
    parameters = list(network.parameters())
    sources = [inputs] if options.get("frozen") else [inputs, *parameters]
    results = [
        [outputs.detach(), *th.autograd.grad(outputs, sources, upstream)]
        for outputs in (mlp.relu_mlp(inputs, parameters, **options), network(inputs))
    ]
    return [float((found - expected).norm() / (expected.norm() + 1e-12)) for found, expected in zip(*results)]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    hidden=st.lists(st.sampled_from([8, 33, 200]), min_size=1, max_size=3),
    rows=st.sampled_from([1, 5, 130]),
    layer_norm=st.booleans(),
    frozen=st.booleans(),
    slope=st.sampled_from([0.0, 0.1]),
)
def test_fp32_values_and_gradients_are_those_of_autograd(hidden, rows, layer_norm, frozen, slope):
    options = {"layer_norm": layer_norm, "slope": slope}
    assert max(errors_against_autograd(*problem(hidden, rows, **options), **options, frozen=frozen, bf16=False)) < 1e-4


@pytest.mark.parametrize("options", [{}, {"layer_norm": True}, {"slope": 0.2}])
def test_bf16_is_used_and_stays_close(with_bf16, options):
    of_values, *of_gradients = errors_against_autograd(*problem([128] * 3, 256, **options), **options)
    assert 1e-5 < of_values < 0.02
    assert max(of_gradients) < 0.15  # a unit that rounds across zero gains or loses its whole gradient


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_skipping_rows_without_a_gradient_changes_nothing(monkeypatch, share):
    monkeypatch.setattr(mlp, "MIN_SAVING", 0)
    network, inputs, upstream = problem([32, 32], 200, n_out=1)
    upstream *= inputs[:, :1].detach().sigmoid() < share
    assert max(errors_against_autograd(network, inputs, upstream, frozen=True, bf16=False)) < 1e-5


def test_inputs_are_not_rounded_to_bf16(with_bf16):
    # Two coordinates near 0.6 m that differ by 0.1 mm are one number in bfloat16.
    inputs = th.tensor([[0.6001, 0.6]]).repeat(256, 1)
    difference = th.tensor([[1e4, -1e4]]).repeat(128, 1)
    parameters = [difference, th.zeros(128), th.eye(128), th.zeros(128), th.ones(1, 128) / 128, th.zeros(1)]
    assert th.allclose(mlp.relu_mlp(inputs, parameters), th.ones(256, 1), atol=0.02)


@pytest.mark.parametrize(
    "options", [{}, {"weight_decay": 0.1, "betas": (0.5, 0.9)}, {"amsgrad": True}, {"foreach": True}]
)
def test_lean_adam_is_adam_even_when_its_state_is_cleared(options):
    results = []
    for optimizer_class in (LeanAdam, th.optim.Adam):
        network, inputs, _ = problem([8], 16)
        optimizer = optimizer_class(network.parameters(), lr=0.01, **options)
        for step in range(8):
            if step == 4:
                optimizer.state.clear()
            optimizer.zero_grad()
            network(inputs).square().mean().backward()
            optimizer.step()
        results.append(nn.utils.parameters_to_vector(network.parameters()))
    assert th.allclose(*results, atol=1e-6)
