"""What we do to the user's model, checked against SB3 as it is."""

import subprocess
import sys
from copy import deepcopy

import numpy as np
import pytest
import torch as th
from stable_baselines3 import DDPG, SAC, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from sb3_pref import ExplorationCallback, RelabelingReplayBuffer
from sb3_pref.online import agent
from tests.online.test_runs import LEARNERS, small_ppo, weights
from tests.toys import Noise, prefers_high_actions, quick_callback, small_sac, wrapped

CRITIC_NAMES = ("critic", "q_net", "quantile_net", "value_net", "mlp_extractor.value_net", "lstm_critic")


@pytest.mark.parametrize("name", LEARNERS)
def test_a_reset_renews_the_critic_and_nothing_else(name):
    model = LEARNERS[name]().learn(32, ExplorationCallback(None))
    before, global_state = deepcopy(dict(model.policy.named_parameters())), th.get_rng_state()
    agent.reset_critic(model, np.random.default_rng(0))
    assert th.equal(th.get_rng_state(), global_state)
    after = dict(model.policy.named_parameters())
    for key, value in after.items():
        if value.ndim > 1:
            assert th.equal(value, before[key]) != key.startswith(CRITIC_NAMES), key
        if "_target" in key and key.startswith(CRITIC_NAMES):
            assert th.equal(value, after[key.replace("_target", "")])
    model.learn(32, ExplorationCallback(None))


@pytest.mark.parametrize("name", ["SAC", "TD3", "TQC", "CrossQ"])
def test_critic_only_updates_leave_the_actor_alone(name):
    model = LEARNERS[name]().learn(32, ExplorationCallback(None))
    actor, critic = weights(model.actor), weights(model.critic)
    temperature = deepcopy(getattr(model, "log_ent_coef", None))
    agent.catch_up(model, 4, critic_only=True)
    assert th.equal(weights(model.actor), actor) and not th.equal(weights(model.critic), critic)
    assert getattr(model, "log_ent_coef", None) == temperature
    agent.catch_up(model, 4, critic_only=False)
    assert not th.equal(weights(model.actor), actor)


@pytest.mark.parametrize("make", [lambda env: small_sac(env, replay_buffer_class=None), small_ppo])
def test_a_trained_agent_keeps_its_behaviour_until_the_first_answer(make, tmp_path, monkeypatch):
    monkeypatch.setattr("sb3_pref.online.learner_phase.TRAINED_AGENT_CATCH_UP", 3)
    original = make(make_vec_env(Noise, 4)).learn(128)
    original.save(tmp_path / "agent.zip")
    model, unchanged = type(original).load(tmp_path / "agent.zip", wrapped(4)), []

    def teacher(first, second):
        unchanged.append(th.equal(weights(model.policy), weights(original.policy)))
        return prefers_high_actions(first, second)

    model.learn(512, quick_callback(teacher, pretraining_steps=100))
    assert unchanged[0] and not unchanged[-1]
    assert getattr(model, "learning_starts", 0) == 0


@pytest.mark.parametrize(
    ("algorithm", "env", "expected"),
    [
        (TD3, wrapped, 60),
        (DDPG, wrapped, 60),
        (TD3, lambda: VecNormalize(wrapped()), 3),
        (TD3, lambda: wrapped(terminates=True), 0),
        (SAC, wrapped, 0),
    ],
)
def test_a_deterministic_learner_starts_optimistic_unless_episodes_terminate(algorithm, env, expected):
    model = small_sac(env(), algorithm=algorithm, gamma=0.95, learning_rate=0, learning_starts=40)
    model.learn(96, quick_callback(prefers_high_actions))
    steps = model.replay_buffer.sample(8)
    for critic in (model.critic, model.critic_target):
        values = th.cat(critic(steps.observations, steps.actions)).detach().numpy()
        assert values == pytest.approx(expected, abs=1.5)


@pytest.mark.parametrize(("method", "expected"), [("default", 60), ("pebble", 0)])
def test_a_new_deterministic_learner_starts_optimistic_on_a_centred_frozen_reward(method, expected):
    callback = quick_callback(prefers_high_actions, method=method)
    small_sac(wrapped()).learn(48, callback)
    env = wrapped(wrapper={"reward_model": callback.reward_model})
    model = small_sac(env, algorithm=TD3, replay_buffer_class=None, gamma=0.95, learning_rate=0).learn(16).learn(16)
    assert th.cat(model.critic(*model.replay_buffer.sample(8)[:2])).detach().numpy() == pytest.approx(expected, abs=1.5)


def test_the_reward_normaliser_forgets_the_pretraining_reward():
    env = VecNormalize(wrapped())
    small_sac(env).learn(96, quick_callback(pretraining={"knn": {"weight": 1e6, "update_every": 4}}))
    assert env.ret_rms.var < 1e4


def test_a_saved_agent_loads_without_this_package_and_relabels_again_with_it(tmp_path):
    model = small_sac(wrapped(), replay_buffer_kwargs={"n_steps": 2}).learn(48, quick_callback())
    model.save(tmp_path / "agent.zip")
    script = "import sys; sys.modules['sb3_pref'] = None; from stable_baselines3 import SAC; SAC.load(sys.argv[1])"
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", script, tmp_path / "agent.zip"], check=True)
    loaded = SAC.load(tmp_path / "agent.zip", wrapped()).learn(16, quick_callback(trained_agent=False))
    assert isinstance(loaded.replay_buffer, RelabelingReplayBuffer) and loaded.replay_buffer.n_steps == 2


@pytest.mark.filterwarnings("error:`n_steps")
def test_an_n_step_agent_loads_with_our_buffer_class_without_a_warning(tmp_path):
    buffer = {"replay_buffer_class": RelabelingReplayBuffer, "replay_buffer_kwargs": {"n_steps": 2}}
    small_sac(wrapped(), **buffer).learn(48, quick_callback()).save(tmp_path / "agent.zip")
    loaded = SAC.load(tmp_path / "agent.zip", wrapped(), **buffer).learn(16, quick_callback(trained_agent=False))
    assert loaded.replay_buffer.n_steps == 2
