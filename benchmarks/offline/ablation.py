"""The ablation's entries on recorded data, where seeds are cheap: ``python -m benchmarks.offline.ablation``."""

from functools import partial

import numpy as np

from benchmarks.comparison import GRIDS
from benchmarks.offline.record import dataset
from benchmarks.offline.results import once
from sb3_pref.benchmark.grid import Grid
from sb3_pref.offline import query_dataset, relabel

DATASETS, SEEDS, BUDGET, ROUNDS = ("drawer-open-mixed", "pendulum-replay", "walker-replay"), range(10), 30, 10
#: A correlation cannot see the reward's scale, and the rounds are set here.
LEFT_OUT = ("raw-reward", "ten-rounds")


def correlation(data, teacher, seed, changes):
    reward_model = query_dataset(data, teacher, BUDGET, seed=seed, rounds=ROUNDS, **changes).reward_model
    return {"correlation": np.corrcoef(relabel(data, reward_model).rewards, data.rewards)[0, 1]}


if __name__ == "__main__":
    grid, logs = Grid.load(GRIDS["ablation"]), {name: dataset(name) for name in DATASETS}
    for seed in SEEDS:
        for label, method in grid.methods.items():
            changes = grid.defaults["callback"] | method.callback
            for teacher in [] if label in LEFT_OUT else method.teachers or grid.teachers:
                for name, data in logs.items():
                    key = {"entry": label, "teacher": teacher, "dataset": name, "seed": seed}
                    once("ablation", key, partial(correlation, data, teacher, seed, changes))
