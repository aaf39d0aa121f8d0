"""What goes to SB3's logger. ``docs/logging.md`` explains each tag."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from stable_baselines3.common.logger import Figure, Logger, TensorBoardOutputFormat

from sb3_pref.course import Course
from sb3_pref.data import Segment, Transitions
from sb3_pref.online.wrapper import RETURN_KINDS

#: The learned reward is compared with the true one on at most this many recent steps.
COMPARED_STEPS = 1000


def record_returns(logger: Logger, finished: Sequence[np.ndarray]) -> None:
    for kind, mean in zip(RETURN_KINDS, np.mean(finished, axis=0)):
        logger.record(f"returns/{kind}", mean)


def record_round(logger: Logger, course: Course, episodes: Sequence[Segment], seconds: dict[str, float]) -> None:
    verdicts = Counter(answer.verdict for answer in course.lesson.dataset.answers if not answer.imported)
    values: dict[str, float | None] = {
        "queries/asked": verdicts.total(),
        "queries/tied": verdicts["tie"],
        "queries/skipped": verdicts["skip"],
        "reward/accuracy_before_fit": course.new_accuracy,
    }
    values |= {f"seconds/{phase}": spent for phase, spent in seconds.items()}
    if (report := course.report) is not None:
        values |= {"reward/loss": report.loss, "reward/accuracy": report.accuracy, "reward/fit_steps": report.steps}
        if course.trainer.parts.label_filter is not None:
            values |= {"reward/dropped": report.dropped, "reward/flipped": report.flipped}
        if episodes:
            values |= _compare(logger, course, list(episodes))
    for tag, value in values.items():
        if value is not None and np.isfinite(value):
            logger.record(tag, value)


def _compare(logger: Logger, course: Course, episodes: list[Segment]) -> dict[str, float]:
    true, ends = np.concatenate([episode.rewards for episode in episodes]), np.cumsum([len(e) for e in episodes])
    rows = np.linspace(0, len(true) - 1, min(len(true), COMPARED_STEPS), dtype=int)
    # Episode by episode, as a copy of them all would be large with images. Rows count back from each one's end.
    parts = zip(episodes, np.split(rows, np.searchsorted(rows, ends[:-1])), ends)
    steps = (Transitions.of([episode]).take(own - end) for episode, own, end in parts if len(own))
    members = np.hstack([course.trainer.model.predict_members(own) for own in steps])
    true, learned = true[rows], members.mean(0)
    values = {"reward/ensemble_spread": members.std(0).mean()}
    if np.isfinite(true).all() and np.ptp(true) > 0 and np.ptp(learned) > 0:
        values["reward/correlation"] = np.corrcoef(true, learned)[0, 1]
        if any(isinstance(output, TensorBoardOutputFormat) for output in logger.output_formats):
            logger.record("reward/learned_vs_true", _scatter(true, learned), exclude=("stdout", "log", "json", "csv"))
    return values


def _scatter(true: np.ndarray, learned: np.ndarray) -> Figure:
    import matplotlib.figure

    figure = matplotlib.figure.Figure(figsize=(4, 3), dpi=80)
    axes = figure.add_axes((0.17, 0.16, 0.8, 0.8), xlabel="true reward", ylabel="learned reward")
    axes.plot(true, learned, ".", markersize=3, alpha=0.5)
    return Figure(figure, close=False)
