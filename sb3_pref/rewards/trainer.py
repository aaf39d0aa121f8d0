"""The one trainer of reward models, online and offline."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch as th

from sb3_pref.compute.adam import LeanAdam
from sb3_pref.compute.seeding import private_torch_rng
from sb3_pref.data import LABELS, Answer, Layout, Pair, Segment, SegmentPool, Transitions
from sb3_pref.errors import DataError, WiringError
from sb3_pref.rewards.augmentations import implied_pairs
from sb3_pref.rewards.filters import LabelFilter
from sb3_pref.rewards.fitting import Fitting, FittingParts
from sb3_pref.rewards.model import RewardModel
from sb3_pref.rewards.tables import PairTable, SegmentTable, distinct_segments

#: A minibatch holds at most this many input numbers, which limits it only for images.
MAX_BATCH_NUMBERS = 2**24
#: A CNN dies at the rates that suit a small reward network.
MAX_IMAGE_LEARNING_RATE = 1e-3
#: So does a transformer or an LSTM.
MAX_MEMORY_LEARNING_RATE = 5e-3


@dataclass
class FitReport:
    """How the last epoch of a fit went. Accuracy leaves ties out, and is NaN if there is nothing else."""

    loss: float = math.nan
    accuracy: float = math.nan
    steps: int = 0
    dropped: int = 0
    flipped: int = 0


class _Material(NamedTuple):
    """What one fit trains on."""

    pairs: PairTable
    labels: np.ndarray
    weights: th.Tensor  # (members, pairs)
    unlabelled: PairTable | None
    n_answers: int


class RewardTrainer:
    """Fits ``model`` to answers, round after round. All members step together on one minibatch."""

    def __init__(self, fitting: Fitting, layout: Layout, rng: np.random.Generator, device: th.device) -> None:
        self.fitting, self.parts, self._layout, self._rng = fitting, FittingParts(fitting), layout, rng
        self.model = self._new_model().to(device)
        self._start_optimizer()
        self._resample: dict[tuple[str, str], np.ndarray] = {}
        self._n_seen = 0

    def _new_model(self) -> RewardModel:
        fitting, parts = self.fitting, self.parts
        with private_torch_rng(self._rng):
            return RewardModel(
                self._layout, parts.network, fitting.ensemble_size, parts.inputs, fitting.standardize_inputs
            )

    def _start_optimizer(self) -> None:
        rate, model = self.fitting.learning_rate, self.model
        self._rate = rate = min(rate, MAX_MEMORY_LEARNING_RATE) if model.ensemble.memory > 1 else rate
        groups: list[dict] = [{"params": list(model.ensemble.parameters())}]
        if convolutions := list(model.encoder.parameters()):
            groups.append({"params": convolutions, "lr": min(rate, MAX_IMAGE_LEARNING_RATE)})
        self._optimizer = LeanAdam(groups, lr=rate)
        self._n_epochs = 0

    @th.no_grad()
    def forget(self, share: float = 1.0) -> None:
        """Move the weights this share of the way to new random ones, in the same model object."""
        for weights, fresh in zip(self.model.parameters(), self._new_model().parameters()):
            weights.lerp_(fresh.to(weights.device), share)
        self.model.revision += 1
        self._start_optimizer()

    def scores(self, segments: Sequence[Segment]) -> np.ndarray:
        """Each member's score for each segment as the loss sees it, shape ``(members, segments)``."""
        with self.model.approximate():
            return self.model.scores(segments).cpu().numpy()

    def log_odds(self, pairs: Sequence[Pair]) -> np.ndarray:
        """Each member's log odds that the second segment wins, shape ``(members, pairs)``."""
        segments, sides = distinct_segments(pairs)
        scores, lengths = th.from_numpy(self.scores(segments)), th.tensor([len(segment) for segment in segments])
        return self._pair_log_odds(scores, lengths, sides).numpy()

    def _pair_log_odds(self, scores: th.Tensor, lengths: th.Tensor, sides: th.Tensor) -> th.Tensor:
        return self.parts.loss.log_odds(scores[:, sides[0]], scores[:, sides[1]], lengths[sides].amax(0))

    def fit(self, answers: Sequence[Answer], unlabelled: SegmentPool | None = None, effort: int = 1) -> FitReport:
        """Fit to ``answers``, none of them a skip.

        :param unlabelled: where pseudo-labels find their pairs; by default among the answers' own segments
        :param effort: multiplies the limits on epochs and steps
        """
        if self.fitting.forgetting:
            self.forget(self.fitting.forgetting)
        pairs, labels = [(a.first, a.second) for a in answers], [LABELS[a.verdict] for a in answers]
        if self.fitting.implied_pairs and (ranked := implied_pairs(answers))[0]:
            pairs, labels = ranked
        table = PairTable.of(pairs, self.model.encoder)
        if not table.segments.steps.vectors.isfinite().all():
            raise DataError("A segment holds NaN or infinite observations or actions. Fix the env or the data.")
        self.model.encoder.calibrate(table.segments.steps)
        spare = self._unlabelled_pairs(answers, unlabelled)
        with private_torch_rng(self._rng, self.model.device), self.model.approximate(), th.enable_grad():
            material = _Material(table, np.array(labels, np.float32), self._weights(pairs), spare, len(answers))
            report = self._run_epochs(material, effort)
            self.model.eval()
        self._settle(table.segments)
        return report

    def imitate(self, steps: Transitions, rewards: np.ndarray, n_steps: int = 500) -> None:
        """Regress every member on ``rewards``: RIME's warm start."""
        model = self.model
        encoded, targets = model.encoder.encode(steps).to(model.device), th.as_tensor(rewards, device=model.device)
        model.encoder.calibrate(encoded)
        batch_size = int(np.clip(MAX_BATCH_NUMBERS // model.encoder.numbers_per_step, 1, 256))
        with private_torch_rng(self._rng, model.device), model.approximate(), th.enable_grad():
            for batch in th.randint(len(targets), (n_steps, batch_size), device=model.device):
                predicted = model.ensemble(model.encoder(encoded.take(batch))[:, None])[..., 0]
                self._descend((predicted - targets[batch]).square().mean(1).sum())
        self._start_optimizer()
        model.revision += 1

    def _weights(self, pairs: Sequence[Pair]) -> th.Tensor:
        """How much each pair counts for each member, shape ``(members, pairs)``."""
        weights = np.ones((self.model.n_members, len(pairs)))
        if self.fitting.bootstrap == "bayesian":
            weights = self._rng.exponential(size=weights.shape)
        elif self.fitting.bootstrap:
            for column, (first, second) in zip(weights.T, pairs):
                # A count is drawn once, so that held-out pairs stay so.
                if (key := (first.key, second.key)) not in self._resample:
                    self._resample[key] = self._rng.poisson(size=len(column))
                column[:] = self._resample[key]
        return th.tensor(weights, dtype=th.float32, device=self.model.device)

    def _unlabelled_pairs(self, answers: Sequence[Answer], pool: SegmentPool | None) -> PairTable | None:
        if self.parts.pseudo_labels is None:
            return None
        own = [segment for answer in answers for segment in (answer.first, answer.second)]
        pool = pool or SegmentPool(own, max(map(len, own)))
        self.parts.pseudo_labels.gather(max(len(answers) - self._n_seen, 1), pool, self._rng)
        self._n_seen = len(answers)
        return PairTable.of(self.parts.pseudo_labels.pairs, self.model.encoder)

    def _run_epochs(self, material: _Material, effort: int) -> FitReport:
        fitting, report, pairs = self.fitting, FitReport(), material.pairs
        max_steps = min(
            effort * (fitting.max_steps or math.inf), (fitting.steps_per_answer or math.inf) * material.n_answers
        )
        numbers_per_pair = 2 * pairs.segments.real.shape[1] * self.model.encoder.numbers_per_step
        batch_size = int(np.clip(MAX_BATCH_NUMBERS // numbers_per_pair, 1, fitting.batch_size))
        max_epochs, regularizer = effort * (fitting.max_epochs or math.inf), self.parts.regularizer
        # Most fits only report their last epoch, and on a small network the tally costs a tenth of a step.
        watched = fitting.target_accuracy is not None or fitting.cumulative_accuracy or fitting.bootstrap is True
        hits, device = np.zeros(2), self.model.device
        chosen, labels = th.arange(len(material.labels), device=device), th.as_tensor(material.labels, device=device)
        self.model.train()
        for epoch in itertools.count(1):
            if self.parts.label_filter is not None:
                chosen, labels = self._trusted(self.parts.label_filter, material, report)
            self._n_epochs += 1
            warmth = min(1.0, self._n_epochs / (fitting.warmup_epochs or 1))
            self._optimizer.param_groups[0]["lr"] = self._rate * warmth
            order, log_odds = chosen[th.randperm(len(chosen))], []
            for batch in order.split(batch_size):
                log_odds.append(self._step(material, batch, labels[batch]))
                report.steps += 1
                if report.steps >= max_steps:
                    break
            last = report.steps >= max_steps or epoch >= max_epochs
            if not (watched or last):
                continue
            seen = order[: len(log_odds) * batch_size]
            trained, held_out, epoch_hits = self._tally(th.cat(log_odds, 1), labels[seen], material.weights[:, seen])
            hits = epoch_hits + hits * fitting.cumulative_accuracy
            report.loss, report.accuracy = _ratio(trained), _ratio(hits)
            if regularizer and held_out[1]:
                regularizer.adapt(report.loss, _ratio(held_out))
            accurate = fitting.target_accuracy is not None and report.accuracy > fitting.target_accuracy
            if last or (accurate and epoch > fitting.min_epochs):
                break
        return report

    def _tally(self, log_odds: th.Tensor, labels: th.Tensor, weights: th.Tensor) -> np.ndarray:
        """Sum and count of the training loss, of the held-out loss and of right guesses."""
        losses = self.parts.loss(log_odds, labels[:, None].expand_as(log_odds)).mean(-1)
        right = ((log_odds > 0) == (labels[:, None] > 0.5)).float().mean(-1)
        counts = th.stack([weights, (weights == 0).float(), weights * (labels != 0.5)])
        return th.stack([(th.stack([losses, losses, right]) * counts).sum((1, 2)), counts.sum((1, 2))], 1).cpu().numpy()

    def _trusted(self, label_filter: LabelFilter, material: _Material, report: FitReport) -> tuple[th.Tensor, ...]:
        """The pairs that this epoch trains on, and all labels as it takes them."""
        (table, sides), given, model = material.pairs, material.labels, self.model
        scores = model.eval().all_step_terms(table).sum(-1)
        model.train()
        probabilities = self._pair_log_odds(scores, table.lengths, sides).sigmoid().mean(0)
        kept, labels = label_filter(probabilities.cpu().numpy(), given)
        if not kept.any():
            kept, labels = np.ones(len(given), bool), given
        report.dropped, report.flipped = int((~kept).sum()), int((labels != given).sum())
        return th.as_tensor(np.flatnonzero(kept)).to(model.device), th.as_tensor(labels).to(model.device, th.float32)

    def _step(self, material: _Material, batch: th.Tensor, labels: th.Tensor) -> th.Tensor:
        """One gradient step. Returns the log odds that it trained on, ``(members, pairs, crops)``."""
        parts, weights, spare = self.parts, material.weights[:, batch], material.unlabelled
        _, log_odds = self._batch_log_odds(material.pairs, batch)
        losses = parts.loss(log_odds, labels[:, None].expand_as(log_odds)).mean(-1)
        objective = (losses * weights).mean(1).sum()
        if spare is not None and parts.pseudo_labels is not None:
            drawn = th.randint(spare.sides.shape[1], (len(batch) * parts.pseudo_labels.batch_ratio,))
            whole, cropped = self._batch_log_odds(spare, drawn)
            guesses, trust = parts.pseudo_labels.label(whole.detach())
            objective = objective + (parts.loss(cropped, guesses.expand_as(cropped)) * trust).mean((1, 2)).sum()
        if parts.regularizer is not None:
            objective = objective + parts.regularizer.penalty(self.model, material.n_answers)
        self._descend(objective)
        return log_odds.detach()

    def _batch_log_odds(self, pairs: PairTable, batch: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        """Log odds of whole pairs ``(members, pairs, 1)``, and of their crops ``(members, pairs, crops)``."""
        index, table = pairs.sides[:, batch], pairs.segments
        terms, lengths = self.model.pair_terms(pairs, batch), table.lengths[index]
        sums = terms.sum(-1, keepdim=True)
        whole = self.parts.loss.log_odds(sums[:, 0], sums[:, 1], lengths.amax(0)[:, None])
        if self.parts.crops is None:
            return whole, whole
        scores, steps = self.parts.crops.scores(terms, lengths, table.terminated[index])
        return whole, self.parts.loss.log_odds(scores[:, 0], scores[:, 1], steps)

    def _descend(self, objective: th.Tensor) -> None:
        self._optimizer.zero_grad()
        objective.backward()
        self._optimizer.step()

    def _settle(self, table: SegmentTable) -> None:
        """Fix the reward's units, and announce the change."""
        model = self.model
        model.revision += 1
        if not all(parameter.isfinite().all() for parameter in model.parameters()):
            raise WiringError("Fitting diverged: the reward is not finite. Lower learning_rate, or scale the inputs.")
        if self.fitting.normalize_reward:
            rewards = model.all_step_terms(table)[:, table.real]
            # Once a segment has terminated, the answers have a say in the reward's level: it must stay.
            model.offset.copy_(rewards.mean(1, keepdim=True) * ~table.terminated.any())
            size = (rewards - model.offset).square().mean(1, keepdim=True).sqrt()
            model.scale.copy_(th.where(size > 1e-6, 1 / size, 0))


def _ratio(sum_and_count: np.ndarray) -> float:
    return float(sum_and_count[0] / sum_and_count[1]) if sum_and_count[1] else math.nan
