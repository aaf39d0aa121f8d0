import numpy as np
import pytest
import torch as th
from hypothesis import given
from hypothesis import strategies as st

from sb3_pref.compute.products import affine, linear, weight_gradient
from sb3_pref.compute.seeding import private_torch_rng


def draw(seed, *shapes):
    generator = th.Generator().manual_seed(seed)
    return [th.randn(shape, generator=generator) for shape in shapes]


def relative_error(found, expected):
    return float((found.detach() - expected.detach()).norm() / expected.detach().norm())


@given(rows=st.sampled_from([1, 7, 1025, 2500]), n_in=st.sampled_from([1, 30, 64]), n_out=st.sampled_from([1, 33, 96]))
def test_linear_has_torchs_values_and_gradients(rows, n_in, n_out):
    *tensors, upstream = draw(rows, (rows, n_in), (n_out, n_in), (n_out,), (rows, n_out))
    inputs, weight, bias = (tensor.requires_grad_() for tensor in tensors)
    found, expected = linear(inputs, weight, bias), inputs @ weight.T + bias
    assert relative_error(found, expected) < 1e-5
    for pair in zip(th.autograd.grad(found, tensors, upstream), th.autograd.grad(expected, tensors, upstream)):
        assert relative_error(*pair) < 1e-4


@pytest.mark.parametrize(("n_in", "n_out"), [(30, 256), (256, 30)])
def test_products_accept_transposed_and_sliced_operands(n_in, n_out):
    wide, weight, gradient = draw(0, (300, 2 * n_in), (n_in, n_out), (300, n_out))
    inputs = wide[:, ::2]
    assert relative_error(affine(inputs, weight.T, relu=True), (inputs @ weight).relu()) < 1e-5
    assert relative_error(weight_gradient(gradient, inputs), gradient.T @ inputs) < 1e-5


def test_a_private_generator_repeats_and_leaves_the_global_one_alone():
    before, draws = th.get_rng_state(), []
    for _ in range(2):
        with private_torch_rng(np.random.default_rng(0)):
            draws.append(th.rand(3))
    assert th.equal(*draws)
    assert th.equal(before, th.get_rng_state())
