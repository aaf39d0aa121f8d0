"""Torch's randomness from a private generator."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch as th


@contextmanager
def private_torch_rng(rng: np.random.Generator, device: th.device | None = None) -> Iterator[None]:
    """Seed torch from ``rng`` inside the block, and leave its global generators as they were.

    Weight initialisation and dropout take no generator argument, hence the swap.
    """
    seed = int(rng.integers(2**63))
    gpus = [device] if device is not None and device.type == "cuda" else []
    with th.random.fork_rng(devices=gpus):
        th.default_generator.manual_seed(seed)
        for gpu in gpus:
            with th.cuda.device(gpu):
                th.cuda.manual_seed(seed)
        yield
