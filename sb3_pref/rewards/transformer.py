"""The one transformer: under Preference Transformer, Decision Transformer and the hindsight encoders."""

import math
from typing import Annotated

import torch as th
from pydantic import Field
from torch import nn
from torch.nn.functional import layer_norm, linear, scaled_dot_product_attention

from sb3_pref.compute.products import affine, has_bf16
from sb3_pref.errors import SettingError

DropoutRate = Annotated[float, Field(ge=0, lt=1)]
N_FREQUENCIES = 16
#: The slowest wave of a time embedding repeats after 2 pi times this many steps.
LONGEST_SCALE = 1000


def dropout(values: th.Tensor, rate: float) -> th.Tensor:
    """Dropout that cuts four decisions out of each random word. Torch's spends a whole draw on every entry."""
    if not rate:
        return values
    words = th.empty(math.ceil(values.numel() / 4), dtype=th.int64, device=values.device).random_(-(2**63), None)
    draws = words.view(th.int16)[: values.numel()].view(values.shape)
    # Clamping to two neighbouring integers is a comparison that needs no slow conversion from bool.
    threshold = min(int(rate * 2**16) - 2**15, 2**15 - 2)
    return values * draws.clamp_(threshold, threshold + 1).sub_(threshold).to(values.dtype).mul_(1 / (1 - rate))


def _dense(layer: nn.Linear, inputs: th.Tensor, relu: bool = False) -> th.Tensor:
    """A linear layer in the precision of its inputs."""
    if not th.is_grad_enabled() and inputs.dtype == th.float32:
        return affine(inputs.flatten(0, -2), layer.weight, layer.bias, relu).view(*inputs.shape[:-1], -1)
    outputs = linear(inputs, layer.weight.to(inputs.dtype), layer.bias.to(inputs.dtype))
    return outputs.relu() if relu else outputs


def _normed(norm: nn.LayerNorm, inputs: th.Tensor) -> th.Tensor:
    return layer_norm(inputs, norm.normalized_shape, norm.weight, norm.bias)


class TimeEmbedding(nn.Module):
    """A learned mix of waves. Unlike a table it has no longest length, and neighbouring steps learn from each other."""

    frequencies: th.Tensor
    phases: th.Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("frequencies", (LONGEST_SCALE ** -th.linspace(0, 1, N_FREQUENCIES)).repeat(2))
        self.register_buffer("phases", th.tensor([0, math.pi / 2]).repeat_interleave(N_FREQUENCIES))
        self.mix = nn.Linear(2 * N_FREQUENCIES, width)

    def forward(self, times: th.Tensor) -> th.Tensor:
        return self.mix(th.addcmul(self.phases, times.unsqueeze(-1), self.frequencies).sin())


class _Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key, self.value, self.merge = (nn.Linear(width, width) for _ in range(4))
        self.expand, self.contract = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, tokens: th.Tensor, mask: th.Tensor, rate: float, read: slice) -> th.Tensor:
        normed = _normed(self.attention_norm, tokens)
        query, key, value = (
            _dense(layer, inputs).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for layer, inputs in ((self.query, normed[:, read].contiguous()), (self.key, normed), (self.value, normed))
        )
        mask = mask[..., read, :]
        if self.training:  # on a CPU the fused kernel is far slower at dropout and at bfloat16 gradients
            logits = th.add(mask, query @ key.mT, alpha=query.shape[-1] ** -0.5)
            attended = dropout(logits.softmax(-1), rate) @ value
        else:
            attended = scaled_dot_product_attention(query, key, value, mask)
        tokens = tokens[:, read] + dropout(_dense(self.merge, attended.transpose(1, 2).flatten(2)), rate)
        hidden = _dense(self.expand, _normed(self.mlp_norm, tokens), relu=True)
        return tokens + dropout(_dense(self.contract, hidden), rate)


class Transformer(nn.Module):
    """A GPT-2 stack with no positions of its own. It trains in bfloat16 where that is native, and evaluates in fp32."""

    def __init__(self, width: int, depth: int, heads: int, dropout: float) -> None:
        super().__init__()
        if width % heads:
            raise SettingError(f"A transformer's width, {width}, must be a multiple of its heads, {heads}.")
        self.dropout = dropout
        self.first_norm, self.last_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.blocks = nn.ModuleList(_Block(width, heads) for _ in range(depth))

    def forward(self, tokens: th.Tensor, read: slice = slice(None), visible: th.Tensor | None = None) -> th.Tensor:
        """Each token sees itself and the earlier ones, so padding after the real tokens changes nothing.

        :param tokens: ``(batch, tokens, width)``
        :param read: the outputs that are wanted. The last block computes no others.
        :param visible: ``(batch, tokens)``. If given, each token sees all that are true here, later ones too.
        """
        rate, length = self.dropout * self.training, tokens.shape[1]
        tokens = _normed(self.first_norm, tokens.bfloat16() if self.training and has_bf16(tokens.device) else tokens)
        if visible is None:
            mask = tokens.new_full((length, length), -th.inf).triu_(1)
        else:
            mask = th.where(visible, 0, -th.inf).to(tokens.dtype)[:, None, None].expand(-1, 1, length, -1)
        tokens = dropout(tokens, rate)
        for number, block in enumerate(self.blocks, start=1):
            tokens = block(tokens, mask, rate, read if number == len(self.blocks) else slice(None))
        return _normed(self.last_norm, tokens.float())
