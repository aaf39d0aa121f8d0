"""Matrix products, each on the fastest kernel for its size."""

from functools import cache
from typing import Any

import torch as th
from torch.autograd.function import once_differentiable

# A call into oneDNN has a fixed cost. Below this many multiplications, torch's default fp32 product wins.
LARGE_PRODUCT = 1_500_000
# oneDNN compiles a kernel for each shape, so batches of varying size are padded to a multiple of this many rows.
ROW_MULTIPLE = 32
_HAS_ONEDNN = th.backends.mkldnn.is_available() and th.backends.cpu.get_cpu_capability().startswith("AVX")


@cache
def has_bf16(device: th.device) -> bool:
    """Whether the hardware multiplies bfloat16 natively. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return th.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and th.cpu._is_avx512_bf16_supported()


def _suits_onednn(inputs: th.Tensor, weight: th.Tensor) -> bool:
    if not (_HAS_ONEDNN and inputs.is_cpu and inputs.shape[-2] * weight.shape[-2] * weight.shape[-1] >= LARGE_PRODUCT):
        return False
    return inputs.dtype == th.float32 or (inputs.dtype == th.bfloat16 and has_bf16(inputs.device))


def affine(
    inputs: th.Tensor, weight: th.Tensor, bias: th.Tensor | None = None, relu: bool = False, slope: float = 0.0
) -> th.Tensor:
    """``inputs @ weight.T + bias`` on the fastest kernel for its size. Not differentiable.

    Torch sends fp32 products to MKL, which on AMD processors reaches half the rate of oneDNN.

    :param inputs: ``(rows, in)``
    :param weight: ``(out, in)``, dense or the transpose of a dense matrix
    :param bias: ``(out,)``
    :param relu: whether to rectify the result
    :param slope: of that ReLU below zero
    """
    if _suits_onednn(inputs, weight):
        activation, options = ("leaky_relu", [slope]) if relu and slope else ("relu" if relu else "none", [])
        return th.ops.mkldnn._linear_pointwise.default(inputs, weight, bias, activation, options, "")
    outputs = th.nn.functional.linear(inputs, weight, bias)
    return rectify_(outputs, slope) if relu else outputs


def rectify_(values: th.Tensor, slope: float) -> th.Tensor:
    """A ReLU in place, leaky unless ``slope`` is zero."""
    return th.nn.functional.leaky_relu_(values, slope) if slope else values.relu_()


def weight_gradient(gradient: th.Tensor, inputs: th.Tensor) -> th.Tensor:
    """``gradient.T @ inputs``: the gradient of a linear layer's weight, given that of its outputs."""
    # oneDNN's fp32 kernel copies its first operand into row order: that pays only if the other is wide.
    if gradient.dtype != th.float32 or max(gradient.shape[1], inputs.shape[1]) <= 64:
        return gradient.T @ inputs
    if inputs.shape[1] < gradient.shape[1]:
        return affine(inputs.T, gradient.contiguous().T).T
    return affine(gradient.T, inputs.contiguous().T)


def linear(inputs: th.Tensor, weight: th.Tensor, bias: th.Tensor | None = None) -> th.Tensor:
    """:func:`affine` with first derivatives."""
    if inputs.dtype == th.float32 and _suits_onednn(inputs, weight):
        return _Linear.apply(inputs, weight.contiguous(), bias)
    return th.nn.functional.linear(inputs, weight, bias)


class _Linear(th.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: th.Tensor, weight: th.Tensor, bias: th.Tensor | None) -> th.Tensor:
        ctx.save_for_backward(inputs, weight)
        return affine(inputs, weight, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: th.Tensor) -> tuple[th.Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        for_inputs, for_weight, for_bias = ctx.needs_input_grad
        return (
            affine(gradient, weight.T) if for_inputs else None,
            weight_gradient(gradient, inputs) if for_weight else None,
            gradient.sum(0) if for_bias else None,
        )
