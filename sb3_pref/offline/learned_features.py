"""State features learned without rewards, before the policy is trained."""

from collections.abc import Callable

import torch as th
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss

from sb3_pref.compute.adam import LeanAdam
from sb3_pref.offline.networks import Mlp, Target, descend

HIDDEN = (64, 64)
BATCH_SIZE = 256
LEARNING_RATE = 1e-3
#: The contrastive key is of the state plus noise of this size, in standard deviations of each entry.
KEY_NOISE = 0.1
KEY_TAU = 0.05


def _minimise(
    loss: Callable[[th.Tensor], th.Tensor], networks: list[nn.Module], states: th.Tensor, updates: int
) -> None:
    optimizer = LeanAdam(list(nn.ModuleList(networks).parameters()), lr=LEARNING_RATE)
    for _ in range(updates):
        descend(loss(states[th.randint(len(states), (BATCH_SIZE,))]), optimizer)


def fit_by_autoencoding(encoder: Mlp, size: int, states: th.Tensor, updates: int) -> None:
    """Make the features ones from which the state can be rebuilt."""
    decoder = Mlp(size, HIDDEN, states.shape[1]).to(states.device)
    _minimise(lambda batch: mse_loss(decoder(encoder(batch)), batch), [encoder, decoder], states, updates)


def fit_by_contrast(encoder: Mlp, size: int, states: th.Tensor, updates: int) -> None:
    """Make the features ones that tell a state's noisy copy from other states."""
    key_encoder, bilinear = Target(encoder), nn.Linear(size, size, bias=False).to(states.device)

    def loss(batch: th.Tensor) -> th.Tensor:
        key_encoder.follow(KEY_TAU)
        keys = key_encoder(batch + KEY_NOISE * th.randn_like(batch))
        return cross_entropy(bilinear(encoder(batch)) @ keys.T, th.arange(len(batch), device=batch.device))

    _minimise(loss, [encoder, bilinear], states, updates)


FEATURE_LEARNERS = {"autoencoder": fit_by_autoencoding, "contrastive": fit_by_contrast}
