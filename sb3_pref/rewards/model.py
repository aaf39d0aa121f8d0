"""The learned reward."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch as th
from torch import nn

from sb3_pref.data import Layout, Pair, Segment, Transitions
from sb3_pref.data.observations import Observations
from sb3_pref.rewards.encoder import Encoded, Encoder, RewardInputs
from sb3_pref.rewards.networks import RewardNetwork
from sb3_pref.rewards.tables import PairTable, SegmentTable

#: Steps are scored in chunks that stay in the processor's cache: at most this many rows, and this many numbers.
CHUNK_ROWS, CHUNK_NUMBERS = 1024, 2**22


class RewardModel(nn.Module):
    """An ensemble of reward networks. The reward is the mean over its members.

    After a termination the reward is zero for ever, so its sign says whether going on beats ending.
    Make one with ``fit_reward``, ``QueryCallback`` or ``RewardModel.load``.
    """

    offset: th.Tensor
    scale: th.Tensor

    def __init__(
        self, layout: Layout, network: RewardNetwork, n_members: int, inputs: RewardInputs, standardize: bool
    ) -> None:
        super().__init__()
        self.layout, self.network, self.n_members, self.inputs = layout, network, n_members, inputs
        self.encoder = Encoder(layout, inputs, standardize)
        self.ensemble = network.build(self.encoder.n_features, n_members)
        self.register_buffer("offset", th.zeros(n_members, 1))
        self.register_buffer("scale", th.ones(n_members, 1))
        #: Grows whenever the reward changes, so that stored rewards can be known as stale.
        self.revision = 0
        self._chunk_rows = int(np.clip(CHUNK_NUMBERS // self.encoder.numbers_per_step, 1, CHUNK_ROWS))
        self.eval()

    @property
    def device(self) -> th.device:
        return self.offset.device

    @property
    def is_centred(self) -> bool:
        """Whether its mean was set to zero and its spread to one."""
        return bool(self.offset.any())

    def predict(
        self,
        observations: Observations,
        actions: np.ndarray,
        next_observations: Observations | None = None,
        *,
        terminated: np.ndarray | None = None,
        episode_starts: np.ndarray | None = None,
    ) -> np.ndarray:
        """The reward of each step, shape ``(n,)``, from NumPy batches in the env's own units.

        :param next_observations: needed only if the reward was set to see them
        :param terminated: which steps ended their episode for good; matters only if the reward sees terminations
        :param episode_starts: for a network with memory, which reads the steps as consecutive: where episodes begin
        """
        actions = np.atleast_1d(actions)
        terminated = np.zeros(len(actions), bool) if terminated is None else terminated
        steps = Transitions(observations, actions, next_observations, terminated)
        return self.predict_members(steps, episode_starts).mean(axis=0)

    @th.no_grad()
    def predict_members(self, steps: Transitions, episode_starts: np.ndarray | None = None) -> np.ndarray:
        """Each member's reward for each step, shape ``(members, n)``."""
        encoded = self.encoder.encode(steps)
        if self.ensemble.memory > 1:
            rewards = self._rewards_with_memory(encoded, episode_starts)
        elif len(encoded.vectors) <= self._chunk_rows:
            rewards = self._rewards_alone(encoded)
        else:
            chunks = _chunks(len(encoded.vectors), self._chunk_rows)
            rewards = th.cat([self._rewards_alone(encoded.take(chunk)) for chunk in chunks], dim=1)
        return ((rewards - self.offset) * self.scale).cpu().numpy()

    def _rewards_alone(self, steps: Encoded) -> th.Tensor:
        if not len(steps.vectors):
            return self.offset[:, :0]
        return self.ensemble(self.encoder(steps.to(self.device))[:, None])[..., 0]

    def _rewards_with_memory(self, steps: Encoded, episode_starts: np.ndarray | None) -> th.Tensor:
        memory, now = self.ensemble.memory, th.arange(len(steps.vectors))
        starts = th.zeros_like(now) if episode_starts is None else now * th.as_tensor(episode_starts).bool()
        first = th.maximum(starts.cummax(0).values, now - memory + 1)
        rewards = [self.offset[:, :0]]
        for chunk in _chunks(len(now), max(1, 8 * self._chunk_rows // memory)):
            windows = th.minimum(first[chunk, None] + th.arange(memory), now[chunk, None])
            along = self.ensemble(self.encoder(steps.take(windows).to(self.device)))
            rewards.append(along[:, th.arange(len(windows)), (now - first)[chunk]])
        return th.cat(rewards, dim=1)

    def step_terms(self, table: SegmentTable, index: th.Tensor | slice) -> th.Tensor:
        """``(members, segments, steps)``, before offset and scale. A row's sum is its segment's score."""
        steps, real = table.batch(index)
        return self.ensemble.segment_rewards(self.encoder(steps), real)

    def pair_terms(self, pairs: PairTable, batch: th.Tensor) -> th.Tensor:
        """``step_terms`` of both sides of some pairs, ``(members, 2, pairs, steps)``."""
        index = pairs.sides[:, batch]
        if len(pairs.segments.lengths) == pairs.sides.numel():
            return self.step_terms(pairs.segments, index.flatten()).unflatten(1, index.shape)
        distinct, inverse = index.unique(return_inverse=True)  # ranked lists put one segment in many pairs
        return self.step_terms(pairs.segments, distinct).index_select(1, inverse.flatten()).unflatten(1, index.shape)

    @th.no_grad()
    def all_step_terms(self, table: SegmentTable) -> th.Tensor:
        """``step_terms`` of the whole table, without gradients."""
        chunks = _chunks(len(table.lengths), max(1, self._chunk_rows // table.real.shape[1]))
        return th.cat([self.step_terms(table, chunk) for chunk in chunks], dim=1)

    def scores(self, segments: Sequence[Segment]) -> th.Tensor:
        """Each member's score for each segment as the loss sees it, shape ``(members, segments)``."""
        group_size = max(1, CHUNK_NUMBERS // (self.encoder.numbers_per_step * max(map(len, segments))))
        tables = (SegmentTable(segments[group], self.encoder) for group in _chunks(len(segments), group_size))
        return th.cat([self.all_step_terms(table).sum(-1) for table in tables], dim=1)

    def returns(self, segments: Sequence[Segment]) -> np.ndarray:
        """``scores`` in the reward's units."""
        lengths = th.tensor([len(segment) for segment in segments], device=self.device)
        return ((self.scores(segments) - self.offset * lengths) * self.scale).cpu().numpy()

    def margins(self, pairs: Sequence[Pair]) -> np.ndarray:
        """By how much each member prefers the second segment of each pair, shape ``(members, pairs)``."""
        returns = self.returns([segment for pair in pairs for segment in pair])
        return returns[:, 1::2] - returns[:, ::2]

    @contextmanager
    def approximate(self) -> Iterator[None]:
        """Allow lower precision inside the block: for fitting and for choosing questions, never for a reward."""
        exact, self.ensemble.exact = self.ensemble.exact, False
        try:
            yield
        finally:
            self.ensemble.exact = exact

    def save(self, path: str | Path) -> None:
        """Write one safetensors file. An interrupted save leaves an older file whole."""
        from sb3_pref.rewards.model_file import write_model

        write_model(self, Path(path))

    @classmethod
    def load(cls, path: str | Path, device: th.device | str = "cpu") -> "RewardModel":
        """Read a saved reward. No env is needed, and no code is imported or run from the file."""
        from sb3_pref.rewards.model_file import read_model

        return read_model(Path(path)).to(device)


def _chunks(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]
