"""Segments and pairs as tensors."""

from collections.abc import Sequence
from typing import NamedTuple

import torch as th

from sb3_pref.data import Pair, Segment, Transitions
from sb3_pref.rewards.encoder import Encoded, Encoder


class SegmentTable:
    """Segments encoded once, to be drawn as padded batches."""

    def __init__(self, segments: Sequence[Segment], encoder: Encoder) -> None:
        device = encoder.mean.device
        self.steps = encoder.encode(Transitions.of(list(segments))).to(device)
        self.lengths = th.tensor([len(segment) for segment in segments], device=device)
        self.terminated = th.tensor([bool(segment.terminated) for segment in segments], device=device)
        positions = th.arange(max(map(len, segments)), device=device)
        self.real = positions < self.lengths[:, None]
        starts = self.lengths.cumsum(0) - self.lengths
        self._rows = starts[:, None] + th.minimum(positions, self.lengths[:, None] - 1)

    def batch(self, index: th.Tensor | slice) -> tuple[Encoded, th.Tensor]:
        """The steps of some segments as ``(segments, steps, ...)``, and which of them are real."""
        return self.steps.take(self._rows[index]), self.real[index]


def distinct_segments(pairs: Sequence[Pair]) -> tuple[list[Segment], th.Tensor]:
    """Each segment once, and the pairs as ``(2, pairs)`` positions among them."""
    distinct = list({id(segment): segment for pair in pairs for segment in pair}.values())
    number = {id(segment): index for index, segment in enumerate(distinct)}
    return distinct, th.tensor([[number[id(first)], number[id(second)]] for first, second in pairs]).T


class PairTable(NamedTuple):
    segments: SegmentTable
    sides: th.Tensor  # (2, pairs): rows of the segments

    @classmethod
    def of(cls, pairs: Sequence[Pair], encoder: Encoder) -> "PairTable":
        segments, sides = distinct_segments(pairs)
        return cls(SegmentTable(segments, encoder), sides.to(encoder.mean.device))
