"""A method is a plain value that lists parts and settings. The papers are entries in one table."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any, Literal

from pydantic import FiniteFloat, NonNegativeFloat, NonNegativeInt, PositiveInt

from sb3_pref.errors import SettingError
from sb3_pref.exploration import Bonus
from sb3_pref.parts import Share, Spec, construct, settings, unknown
from sb3_pref.queries import Sampler, Schedule
from sb3_pref.rewards.fitting import Fitting, FittingParts


@settings
class Method(Fitting):
    """Everything that makes one method differ from another. The defaults are PEBBLE's.

    ``docs/reference.md`` describes each setting.
    """

    segment_length: PositiveInt = 50
    sampler: Spec = "disagreement"
    recent_episodes: PositiveInt | None = 100

    schedule: Spec = "constant"
    rounds: PositiveInt = 10
    query_span: Share = 0.5
    queries_per_round: PositiveInt | None = None
    round_interval: PositiveInt | None = None

    pretraining: Spec = None
    pretraining_share: Share = 0.1
    pretraining_steps: NonNegativeInt | None = None
    warm_start: bool = False
    reset_critic: bool = True
    optimism: NonNegativeFloat = 0.0
    catch_up_updates: NonNegativeInt = 100

    bonus: Spec = None
    reward_shift: FiniteFloat = 0.0
    replay: Literal["uniform", "hybrid"] = "uniform"

    def replace(self, **overrides: Any) -> "Method":
        """This method with some settings changed."""
        return construct(Method, {field.name: getattr(self, field.name) for field in fields(self)} | overrides)

    def check(self) -> None:
        """Refuse unknown parts, and parts that cannot work together."""
        FittingParts(self)
        Schedule.make(self.schedule)
        pretraining = Bonus.make_optional(self.pretraining)
        for part in (Sampler.make(self.sampler), Bonus.make_optional(self.bonus)):
            if part is not None and part.needs_ensemble and self.ensemble_size < 2:
                raise SettingError(
                    f"The {part.name} {part.kind} compares ensemble members, and there is only one. "
                    f"Set ensemble_size=3, or choose another {part.kind}."
                )
        if pretraining is not None and pretraining.needs_ensemble:
            raise SettingError(f"{pretraining.name} needs answers, so it cannot pre-train. Use knn, rnd or etd.")
        if self.warm_start and pretraining is None:
            raise SettingError("warm_start copies the pre-training reward. Set pretraining, or warm_start=False.")


_RAW_STATES = {"standardize": False, "memory": 10_000}
_PEBBLE = Method(pretraining={"knn": _RAW_STATES})

PRESETS: dict[str, Method] = {
    "default": Method(
        network={"mlp": {"hidden": [32, 32], "bounded": False}},
        ensemble_size=4,
        standardize_inputs=True,
        normalize_reward=True,
        loss={"bradley_terry": {"per_step": 3.0, "lapse": 0.2}},
        regularizer="sparse_inputs",
        learning_rate=2e-2,
        batch_size=64,
        forgetting=0.5,
        max_epochs=60,
        max_steps=180,
        target_accuracy=None,
        sampler={"information_gain": {"oversample": 50}},
        recent_episodes=None,
        rounds=30,
        query_span=0.7,
        pretraining="knn",
        pretraining_share=0.0,
        optimism=3.0,
    ),
    "christiano": Method(
        network={"mlp": {"hidden": [64, 64], "bounded": False}},
        normalize_reward=True,
        loss={"bradley_terry": {"lapse": 0.1}},
        bootstrap=True,
        regularizer="held_out_l2",
        learning_rate=1e-3,
        target_accuracy=None,
        schedule={"decay": {"upfront": 0.25}},
        query_span=0.9,
        reset_critic=False,
        catch_up_updates=0,
    ),
    "pebble": _PEBBLE,
    "surf": _PEBBLE.replace(
        crops={"shortest": 0.8, "longest": 1.0, "count": 1}, pseudo_labels=True, max_epochs=20, target_accuracy=None
    ),
    "rune": _PEBBLE.replace(bonus="rune"),
    "rime": _PEBBLE.replace(
        pretraining={"knn": _RAW_STATES | {"weight": 1 / 3, "clip": 1}},
        warm_start=True,
        reset_critic=False,
        label_filter="rime",
        warmup_epochs=50,
        min_epochs=15,
        target_accuracy=0.98,
    ),
    "qpa": _PEBBLE.replace(
        ensemble_size=1,
        sampler="uniform",
        recent_episodes=10,
        replay="hybrid",
        crops={"shortest": 0.7, "longest": 0.9, "count": 20},
        max_epochs=None,
        steps_per_answer=2000 / 128,
        target_accuracy=0.98,
        cumulative_accuracy=True,
    ),
    "lire": _PEBBLE.replace(
        network={"mlp": {"hidden": [128, 128]}},
        standardize_inputs=True,
        sampler="ranked_list",
        implied_pairs=True,
        loss="linear",
        learning_rate=1e-3,
        batch_size=512,
        max_epochs=300,
        max_steps=300,
        target_accuracy=None,
    ),
}


def resolve_method(method: str | Method, overrides: Mapping[str, Any], also_known: Iterable[str] = ()) -> Method:
    """The checked method that a preset's name, or a ``Method``, stands for after ``overrides``.

    :param also_known: the caller's own options, which a misspelt override may have meant
    """
    names = [field.name for field in fields(Method)]
    for name in overrides.keys() - set(names):
        raise unknown("option", name, [*names, *also_known])
    if not isinstance(method, Method):
        if not isinstance(method, str) or method not in PRESETS:
            raise unknown("method", method, PRESETS)
        method = PRESETS[method]
    method = method.replace(**overrides)
    method.check()
    return method
