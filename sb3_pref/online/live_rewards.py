"""The reward column of a replay buffer, scored on demand."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from sb3_pref.compute.products import ROW_MULTIPLE
from sb3_pref.online.signal import CONTEXTS, KNOWN, RewardSignal

if TYPE_CHECKING:
    from sb3_pref.online.buffer import RelabelingReplayBuffer

#: While no more than this many reads' worth is stale, a read scores it all: later reads would reach it anyway.
EAGER_READS = 100
#: The most steps, and bytes of observations, taken out of the buffer at once.
CHUNK_STEPS, CHUNK_BYTES = 8192, 2**25


class _Cache:
    """One number per stored step, computed when first read after its source changed. Steps are flat indices."""

    def __init__(self, buffer: "RelabelingReplayBuffer", compute: Callable[[np.ndarray], np.ndarray]) -> None:
        self._buffer, self._compute = buffer, compute
        self._values = np.zeros(buffer.buffer_size * buffer.n_envs, np.float32)
        self.stale = np.zeros(len(self._values), bool)
        self._source: object = None
        shapes = buffer.obs_shape.values() if isinstance(buffer.obs_shape, dict) else [buffer.obs_shape]
        self._chunk = int(np.clip(CHUNK_BYTES // sum(np.prod(shape) for shape in shapes), 1, CHUNK_STEPS))

    def read(self, steps: np.ndarray, source: object) -> np.ndarray:
        filled = self.stale[: self._buffer.size() * self._buffer.n_envs]
        if source != self._source:
            self._source, filled[:] = source, True
        wanted = steps[self.stale[steps]]
        if len(wanted):
            wanted = (
                np.flatnonzero(filled) if np.count_nonzero(filled) <= EAGER_READS * steps.size else np.unique(wanted)
            )
            for start in range(0, len(wanted), self._chunk):
                chunk = wanted[start : start + self._chunk]
                if len(chunk) > ROW_MULTIPLE:
                    chunk = np.concatenate([chunk, chunk[: -len(chunk) % ROW_MULTIPLE]])
                self._values[chunk], self.stale[chunk] = self._compute(chunk), False
        return self._values[steps]


class LiveRewards:
    """Stands in for ``buffer.rewards``, so that SB3's own sampling code, n-step included, reads current rewards."""

    def __init__(self, buffer: "RelabelingReplayBuffer", signal: RewardSignal) -> None:
        self._buffer, self._signal = buffer, signal
        self.shape = (buffer.buffer_size, buffer.n_envs)
        self._row_starts = np.broadcast_to(np.arange(buffer.buffer_size)[:, None] * buffer.n_envs, self.shape)
        self._envs = np.broadcast_to(np.arange(buffer.n_envs), self.shape)
        self._learned, self._scores = _Cache(buffer, self._compute_learned), _Cache(buffer, self._compute_scores)
        self._contexts: dict[int, np.ndarray] = {}
        self._watched = np.zeros(buffer.buffer_size, bool)
        self._steps_seen = signal.steps

    def wrapper_has_stepped(self) -> bool:
        """Whether it has since the last call."""
        seen, self._steps_seen = self._steps_seen, self._signal.steps
        return seen != self._steps_seen

    def note(self, row: int, infos: list[dict[str, Any]]) -> None:
        """A row was just stored."""
        n_envs = self._buffer.n_envs
        for cache in (self._learned, self._scores):
            cache.stale[row * n_envs : (row + 1) * n_envs] = True
        if self._buffer.known is not None:
            self._buffer.known[row] = [info.get(KNOWN, 0.0) for info in infos]
        contexts = infos[0].get(CONTEXTS, {})
        self._watched[row] = bool(contexts)
        for key, context in contexts.items():
            if key not in self._contexts:
                self._contexts[key] = np.zeros((self.shape[0], *context.shape), context.dtype)
            self._contexts[key][row] = context

    def _compute_learned(self, steps: np.ndarray) -> np.ndarray:
        return self._signal.learned(self._buffer.transitions(*np.divmod(steps, self._buffer.n_envs)))

    def _compute_scores(self, steps: np.ndarray) -> np.ndarray:
        """NaN for a step that was stored without the context that the bonus needs."""
        paying, (rows, envs) = self._signal.paying, np.divmod(steps, self._buffer.n_envs)
        assert paying is not None
        contexts, scores = self._contexts.get(id(paying)), np.full(len(steps), np.nan, np.float32)
        usable = np.ones(len(steps), bool) if contexts is None else self._watched[rows]
        if usable.any():
            place = rows[usable], envs[usable]
            context = None if contexts is None else contexts[place]
            scores[usable] = self._signal.bonus_scores(self._buffer.transitions(*place), context)
            paying.follow_scores(scores[usable])
        return scores

    def lasting(self, index: Any = slice(None)) -> np.ndarray:
        """The learned reward and the known term, without bonus and shift."""
        return self._lasting(self._row_starts[index] + self._envs[index])

    def _lasting(self, steps: np.ndarray) -> np.ndarray:
        model, known = self._signal.model, self._buffer.known
        rewards = np.zeros(steps.shape, np.float32) if known is None else known.ravel()[steps]
        return rewards if model is None else rewards + self._learned.read(steps, (id(model), model.revision))

    def __getitem__(self, index: Any) -> np.ndarray:
        steps, signal = np.asarray(self._row_starts[index] + self._envs[index]), self._signal
        rewards = self._lasting(steps)
        if (paying := signal.paying) is not None and paying.bonus.ready:
            bonuses = paying(self._scores.read(steps, (id(paying), paying.bonus.revision)), signal.steps)
            rewards = rewards + np.where(np.isnan(bonuses), 0, bonuses)
        if signal.shift:
            rewards = rewards + signal.shifts(self._buffer.ended(*np.divmod(steps, self._buffer.n_envs)))
        return rewards

    def __setitem__(self, index: Any, rewards: np.ndarray) -> None:
        """SB3 stores the reward of the moment, which the next fit would outdate."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __len__(self) -> int:
        return self.shape[0]
