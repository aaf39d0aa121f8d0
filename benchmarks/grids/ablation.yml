# A candidate for the default with one part taken away, on the tuning tasks. The default is its no-bootstrap entry.
seeds: 3
teachers: [oracle, mistake]
evaluation: {points: 1, final_episodes: 6}
defaults:
  n_envs: 4
  normalize: observations
  callback: {bootstrap: bayesian}
  hyperparams:
    policy: sb3_pref.FastSACPolicy
    policy_kwargs: {net_arch: [64, 64], layer_norm: true}
    learning_rate: 2e-3
    batch_size: 128
    learning_starts: 1000
    train_freq: 4
    gradient_steps: 16
    gamma: 0.96
    tau: 0.05
    n_steps: 2
    ent_coef: auto_0.1
    target_entropy: -2
tasks:
  pendulum:
    env: Pendulum-v1
    steps: 6000
    n_envs: 2
    normalize: false
    hyperparams:
      {policy_kwargs: {layer_norm: false}, learning_starts: 100, gradient_steps: 4, gamma: 0.98, n_steps: 3,
       ent_coef: auto_0.3, target_entropy: -1}
    budgets: {B: 20}
  walker-walk: {env: sb3_pref/dmc-walker-walk-v0, env_kwargs: {action_repeat: 4}, steps: 14_000, budgets: {B: 40}}
  button-press: {env: sb3_pref/metaworld-button-press-v3, env_kwargs: {action_repeat: 4}, steps: 12_000, budgets: {B: 60}}
methods:
  candidate: {method: default}
  raw-inputs: {method: default, teachers: oracle, callback: {standardize_inputs: false}}
  no-prior: {method: default, teachers: oracle, callback: {regularizer: null}}
  no-forgetting: {method: default, teachers: oracle, callback: {forgetting: 0}}
  raw-reward: {method: default, teachers: oracle, callback: {normalize_reward: false}}
  random-questions: {method: default, teachers: oracle, callback: {sampler: uniform}}
  ten-rounds: {method: default, teachers: oracle, callback: {rounds: 10}}
  no-lapse: {method: default, teachers: mistake, callback: {loss: {bradley_terry: {per_step: 3}}}}
  no-bootstrap: {method: default, teachers: mistake, callback: {bootstrap: false}}
