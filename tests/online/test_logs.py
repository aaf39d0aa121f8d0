"""What a round writes to the log."""

from types import SimpleNamespace

import numpy as np
import pytest
from stable_baselines3.common.logger import Logger

from sb3_pref.online import logs
from tests.toys import segment


@pytest.mark.parametrize("compared", [4, 1000])
def test_each_learned_reward_is_set_against_the_true_one_of_its_own_step(compared, monkeypatch):
    monkeypatch.setattr(logs, "COMPARED_STEPS", compared)
    rng = np.random.default_rng(0)
    episodes = [segment(rng.normal(size=length)) for length in (9, 1, 2, 14, 1)]
    exact = SimpleNamespace(predict_members=lambda steps: steps.observations[:, 0] + np.array([[-2], [2]]))
    values = logs._compare(Logger(None, []), SimpleNamespace(trainer=SimpleNamespace(model=exact)), episodes)
    assert values == pytest.approx({"reward/correlation": 1, "reward/ensemble_spread": 2})
