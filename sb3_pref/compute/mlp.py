"""A ReLU network as one autograd node, with bfloat16 between its first and its last layer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch as th
from torch.autograd.function import once_differentiable

from sb3_pref.compute.products import LARGE_PRODUCT, ROW_MULTIPLE, affine, has_bf16, rectify_, weight_gradient

LAYER_NORM_EPSILON = 1e-5
# Fewer rows than this do not repay rounding the weights. Acting is thus always in fp32.
MIN_BF16_ROWS = 64
# Dropping rows that have no gradient pays only where they would meet this many multiplications.
MIN_SAVING = 30_000_000


class _Form(NamedTuple):
    """How a network's flat list of parameters is to be evaluated."""

    layer_norm: bool
    slope: float
    dtype: th.dtype


class _Layer(NamedTuple):
    """What the backward pass needs of a hidden layer."""

    inputs: th.Tensor
    weight: th.Tensor
    outputs: th.Tensor
    norm: tuple[th.Tensor, ...]  # the norm's input, mean, inverse deviation, gain and shift; or empty


def relu_mlp(
    inputs: th.Tensor,
    parameters: Sequence[th.Tensor],
    layer_norm: bool = False,
    bf16: bool = True,
    frozen: bool = False,
    slope: float = 0.0,
) -> th.Tensor:
    """Evaluate one or more hidden ReLU layers and a linear head.

    The first layer and the head are always evaluated in fp32. All of the backward pass is in the hidden layers' type.

    :param inputs: ``(rows, features)``
    :param parameters: in the order of ``nn.Sequential.parameters()``
    :param layer_norm: whether each hidden layer has an ``nn.LayerNorm`` before its ReLU
    :param bf16: whether to use bfloat16 where the hardware and the sizes make it faster
    :param frozen: whether to differentiate with respect to ``inputs`` alone
    :param slope: below zero, for a leaky ReLU
    """
    rows, stride = inputs.shape[0], 4 if layer_norm else 2
    work = rows * parameters[stride].numel() if len(parameters) > stride + 2 else 0
    lower = bf16 and rows >= MIN_BF16_ROWS and work >= LARGE_PRODUCT and has_bf16(inputs.device)
    form = _Form(layer_norm, slope, th.bfloat16 if lower else inputs.dtype)
    if not th.is_grad_enabled():
        return _forward(inputs, parameters, form)[0]
    if frozen:
        return _FrozenMLP.apply(inputs, form, parameters)
    return _TrainedMLP.apply(inputs, form, *parameters)


def _forward(inputs: th.Tensor, parameters: Sequence[th.Tensor], form: _Form) -> tuple[th.Tensor, list[_Layer]]:
    """Return the outputs and the hidden layers."""
    layers: list[_Layer] = []
    hidden = inputs
    norm: tuple[th.Tensor, ...]
    for start in range(0, len(parameters) - 2, 4 if form.layer_norm else 2):
        weight, bias = _cast(parameters[start], hidden.dtype), _cast(parameters[start + 1], hidden.dtype)
        outputs, norm = affine(hidden, weight, bias, not form.layer_norm, form.slope), ()
        if form.layer_norm:
            gain, shift = parameters[start + 2 : start + 4]
            outputs = _cast(outputs, gain.dtype)
            normed, mean, inverse_std = th.native_layer_norm(outputs, gain.shape, gain, shift, LAYER_NORM_EPSILON)
            outputs, norm = rectify_(normed, form.slope), (outputs, mean, inverse_std, gain, shift)
        layers.append(_Layer(hidden, weight, _cast(outputs, form.dtype), norm))
        hidden = layers[-1].outputs
    # A layer norm has left its outputs in fp32 already.
    return affine(_cast(outputs, inputs.dtype), parameters[-2], parameters[-1]), layers


def _cast(tensor: th.Tensor, dtype: th.dtype) -> th.Tensor:
    return tensor if tensor.dtype is dtype else tensor.to(dtype=dtype)


def _through_relu(gradient: th.Tensor, outputs: th.Tensor, slope: float) -> th.Tensor:
    """Overwrites ``gradient``."""
    bits = gradient
    if slope:
        return th.ops.aten.leaky_relu_backward.grad_input(gradient, outputs, slope, True, grad_input=gradient)
    if outputs.dtype is th.bfloat16:
        # As integers the bits keep their sign, and the kernel does not convert them to fp32 and back.
        bits, outputs = gradient.view(th.int16), outputs.view(th.int16)
    th.ops.aten.threshold_backward.grad_input(bits, outputs, 0, grad_input=bits)
    return gradient


def _backward(
    gradient: th.Tensor, head: th.Tensor, layers: list[_Layer], slope: float, for_inputs: bool, for_parameters: bool
) -> tuple[th.Tensor | None, list[th.Tensor]]:
    """From the outputs' gradient, that of the inputs and those of the parameters, as far as they are wanted."""
    dtype = layers[-1].outputs.dtype
    gradient, weight = _cast(gradient, dtype), _cast(head, dtype)
    gradients = [weight_gradient(gradient, layers[-1].outputs), gradient.sum(0)] if for_parameters else []
    for layer in reversed(layers):
        gradient = gradient * weight if len(weight) == 1 else affine(gradient, weight.T)
        gradient = _through_relu(gradient, layer.outputs, slope)
        if layer.norm:
            unnormed, mean, inverse_std, gain, shift = layer.norm
            gradient, *of_norm = th.ops.aten.native_layer_norm_backward.default(
                _cast(gradient, gain.dtype), unnormed, gain.shape, mean, inverse_std, gain, shift,
                [True, for_parameters, for_parameters],
            )  # fmt: skip
            gradient, gradients[:0] = _cast(gradient, dtype), of_norm
        weight = layer.weight
        if for_parameters:
            gradients[:0] = weight_gradient(gradient, _cast(layer.inputs, dtype)), gradient.sum(0)
    return _cast(affine(gradient, _cast(weight, dtype).T), head.dtype) if for_inputs else None, gradients


def _recorded_forward(ctx: Any, inputs: th.Tensor, form: _Form, parameters: Sequence[th.Tensor]) -> th.Tensor:
    outputs, ctx.layers = _forward(inputs, parameters, form)
    ctx.slope = form.slope
    ctx.save_for_backward(parameters[-2])
    return outputs


class _TrainedMLP(th.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: th.Tensor, form: _Form, *parameters: th.Tensor) -> th.Tensor:
        return _recorded_forward(ctx, inputs, form, parameters)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: th.Tensor) -> tuple[th.Tensor | None, ...]:
        [head] = ctx.saved_tensors
        of_inputs, of_parameters = _backward(gradient, head, ctx.layers, ctx.slope, ctx.needs_input_grad[0], True)
        return of_inputs, None, *of_parameters


class _FrozenMLP(th.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: th.Tensor, form: _Form, parameters: Sequence[th.Tensor]) -> th.Tensor:
        return _recorded_forward(ctx, inputs, form, parameters)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: th.Tensor) -> tuple[th.Tensor | None, ...]:
        (head,), layers = ctx.saved_tensors, ctx.layers
        if (rows := _rows_with_gradient(gradient, layers)) is not None:
            gradient = gradient.index_select(0, rows)
            layers = [layer._replace(outputs=layer.outputs.index_select(0, rows)) for layer in layers]
        of_inputs, _ = _backward(gradient, head, layers, ctx.slope, for_inputs=True, for_parameters=False)
        if rows is not None and of_inputs is not None:
            of_inputs = th.zeros_like(layers[0].inputs).index_copy_(0, rows, of_inputs)
        return of_inputs, None, None


def _rows_with_gradient(gradient: th.Tensor, layers: list[_Layer]) -> th.Tensor | None:
    """SAC's actor follows the lower critic, so each critic has a gradient on some rows only. ``None``: use them all."""
    work = len(gradient) * sum(layer.weight.numel() for layer in layers)
    if work < MIN_SAVING or not gradient.is_cpu or layers[0].norm:
        return None
    used = gradient.any(dim=1)
    count = (int(used.sum()) // ROW_MULTIPLE + 1) * ROW_MULTIPLE
    return used.argsort(descending=True, stable=True)[:count] if count < len(gradient) else None
