"""A sampler that learns which questions the teacher can answer."""

import numpy as np
from pydantic import PositiveInt
from scipy.special import expit, log_expit

from sb3_pref.data import Pair
from sb3_pref.parts import Share, settings
from sb3_pref.queries.base import QueryContext, Sampler

#: The hypotheses weighed: a question is clear with probability sigmoid(slope * (obviousness - midpoint)).
_MIDPOINTS, _SLOPES = (grid.reshape(-1, 1) for grid in np.meshgrid(np.linspace(-1, 1.5, 26), [2.0, 4.0, 8.0, 16.0]))


@settings
class ClearQuestions(Sampler, name="clear"):
    """Disagreement among the pairs that are likely to get a first-or-second answer.

    A pair's obviousness is the rank of its predicted gap among the candidates. Ties and skips teach how
    much obviousness a clear answer takes; with a teacher who always decides, this turns into disagreement.

    :param clarity: the chance of a clear answer that a question should have
    """

    clarity: Share = 0.9
    oversample: PositiveInt = 30

    needs_ensemble = True

    def __post_init__(self) -> None:
        # As it was when asked: once trained on, every decided pair looks obvious.
        self._obviousness: dict[tuple[str, str], float] = {}

    def chance_clear(self, obviousness: np.ndarray, context: QueryContext) -> np.ndarray:
        asked = [(self._obviousness.get((a.first.key, a.second.key)), a.verdict) for a in context.answers]
        # A pair that was drawn at random is of middling obviousness.
        seen = np.array([0.5 if value is None else value for value, _ in asked])
        signs = np.array([1 if verdict in ("first", "second") else -1 for _, verdict in asked])
        evidence = log_expit(signs * _SLOPES * (seen - _MIDPOINTS)).sum(1)
        belief = np.exp(evidence - evidence.max())
        return belief @ expit(_SLOPES * (obviousness - _MIDPOINTS)) / belief.sum()

    def select(self, count: int, candidates: list[Pair], context: QueryContext) -> list[Pair]:
        log_odds = context.trainer.log_odds(candidates).astype(np.float64)
        obviousness = (np.abs(log_odds.mean(0)).argsort().argsort() + 1) / len(candidates)
        chance = self.chance_clear(obviousness, context)
        # Where too few are clear enough, the clearest quarter stands in.
        eligible = chance >= min(self.clarity, np.quantile(chance, 0.75))
        picks = np.lexsort((-expit(log_odds).std(0), ~eligible))[:count]
        self._obviousness |= {(candidates[i][0].key, candidates[i][1].key): obviousness[i] for i in picks}
        return [candidates[pick] for pick in picks]
