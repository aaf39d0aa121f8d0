# TD3 from preferences, sized for a laptop's processor.
#   python -m rl_zoo3.train --algo td3 --env Pendulum-v1 --conf-file td3.yml --gym-packages sb3_pref

default: &default
  policy: sb3_pref.FastTD3Policy
  n_timesteps: 100000
  vec_env_wrapper: sb3_pref.PreferenceRewardWrapper
  replay_buffer_class: "get_class_by_name('sb3_pref.RelabelingReplayBuffer')"
  learning_starts: 1000
  noise_type: normal
  noise_std: 0.2
  policy_kwargs: "dict(net_arch=[256, 256])"
  callback:
    - sb3_pref.QueryCallback: {teacher: oracle, max_queries: 200}

Pendulum-v1:
  <<: *default
  n_timesteps: 12000
  n_envs: 2
  learning_starts: 1000
  learning_rate: 2.0e-3
  gamma: 0.98
  tau: 0.03
  batch_size: 128
  replay_buffer_kwargs: "dict(n_steps=3)"
  policy_kwargs: "dict(net_arch=[64, 64])"
  callback:
    - sb3_pref.QueryCallback: {teacher: oracle, max_queries: 50}

sb3_pref/dmc-walker-walk-v0:
  <<: *default
  n_timesteps: 48000
  n_envs: 3
  normalize: "dict(norm_obs=True, norm_reward=False)"
  learning_starts: 2000
  gamma: 0.98
  tau: 0.04
  noise_std: 0.3
  replay_buffer_kwargs: "dict(n_steps=3)"
  policy_kwargs: "dict(net_arch=[128, 128], layer_norm=True, optimizer_kwargs=dict(weight_decay=1e-4))"
  callback:
    - sb3_pref.QueryCallback: {teacher: oracle, max_queries: 500}
