"""The settings of reward fitting, and the parts that they name."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BeforeValidator, NonNegativeInt, PositiveFloat, PositiveInt

from sb3_pref.errors import SettingError
from sb3_pref.parts import Share, Spec, construct, settings
from sb3_pref.rewards.augmentations import Crops, PseudoLabels
from sb3_pref.rewards.encoder import RewardInputs
from sb3_pref.rewards.filters import LabelFilter
from sb3_pref.rewards.losses import Loss
from sb3_pref.rewards.networks import RewardNetwork
from sb3_pref.rewards.regularizers import Regularizer

T = TypeVar("T")


def _switch(value: Any) -> Any:
    """For a part of which there is one kind: ``True`` is its defaults, ``False`` is none."""
    return {} if value is True else None if value is False else value


Switch = Annotated[Any, BeforeValidator(_switch)]


@settings
class Fitting:
    """How answers become a reward. The defaults are PEBBLE's; ``docs/reference.md`` describes each."""

    network: Spec = "mlp"
    ensemble_size: PositiveInt = 3
    inputs: Any = None
    standardize_inputs: bool = False
    normalize_reward: bool = False

    loss: Spec = "bradley_terry"
    crops: Switch = None
    pseudo_labels: Switch = None
    implied_pairs: bool = False
    label_filter: Spec = None
    regularizer: Spec = None
    bootstrap: bool | Literal["bayesian"] = False

    learning_rate: PositiveFloat = 3e-4
    warmup_epochs: NonNegativeInt = 0
    batch_size: PositiveInt = 128
    forgetting: Share = 0.0

    # A fit ends at whichever limit it meets first.
    max_epochs: PositiveInt | None = 50
    max_steps: PositiveInt | None = None
    steps_per_answer: PositiveFloat | None = None
    target_accuracy: Share | None = 0.97
    min_epochs: NonNegativeInt = 0
    cumulative_accuracy: bool = False


def _options(cls: type[T], value: Any) -> T | None:
    if value is None or isinstance(value, cls):
        return value
    if not isinstance(value, Mapping):
        raise SettingError(f"Give {cls.__name__} as a dict of options, not {value!r}.")
    return construct(cls, value)


class FittingParts:
    """The parts that ``Fitting`` names, built and checked against each other."""

    def __init__(self, fitting: Fitting) -> None:
        self.network = RewardNetwork.make(fitting.network)
        self.inputs = _options(RewardInputs, fitting.inputs) or RewardInputs()
        self.loss = Loss.make(fitting.loss)
        self.crops = _options(Crops, fitting.crops)
        self.pseudo_labels = _options(PseudoLabels, fitting.pseudo_labels)
        self.label_filter = LabelFilter.make_optional(fitting.label_filter)
        self.regularizer = Regularizer.make_optional(fitting.regularizer)
        if self.loss.needs_bounded_rewards and not getattr(self.network, "bounded", False):
            raise SettingError(f"The {self.loss.name} loss needs rewards in (-1, 1). Give the network bounded=True.")
        if self.regularizer and self.regularizer.needs_held_out and fitting.bootstrap is not True:
            raise SettingError(f"{self.regularizer.name} tunes itself on what bootstrap=True holds out. Set that.")
        if not (fitting.max_epochs or fitting.max_steps or fitting.steps_per_answer):
            raise SettingError("Fitting would never end. Set max_epochs, max_steps or steps_per_answer.")
