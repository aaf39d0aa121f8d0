# Walker-walk for 500,000 simulator steps, on the schedule of QPA's paper.
note: >
  Walker-walk has the paper's steps and segments, with networks of 128 units where it has 1,024. The coarse task has
  the compact protocol's kind of learner: each action is repeated four times, with 64 units and a sixth of the updates.
seeds: 3
baseline_seeds: 0
evaluation: {points: 10, episodes: 4, final_episodes: 10}
defaults:
  env: sb3_pref/dmc-walker-walk-v0
  normalize: observations
  budgets: [50, 100]
  hyperparams: {policy: sb3_pref.FastSACPolicy, policy_kwargs: {layer_norm: true}, batch_size: 128, ent_coef: auto_0.1}
tasks:
  walker-walk:
    steps: 500_000
    n_envs: 5
    hyperparams:
      policy_kwargs: {net_arch: [128, 128]}
      learning_rate: 5e-4
      learning_starts: 1000
      train_freq: 16
      gradient_steps: 56
      tau: 0.01
      n_steps: 3
    by_method:
      qpa: {pretraining_steps: 9000, round_interval: 20_000, queries_per_round: 10}
  walker-walk-coarse:
    env_kwargs: {action_repeat: 4}
    steps: 125_000
    n_envs: 4
    hyperparams:
      policy_kwargs: {net_arch: [64, 64]}
      learning_rate: 1e-3
      learning_starts: 252
      train_freq: 8
      gradient_steps: 16
      gamma: 0.96
      tau: 0.03
      target_entropy: -2
    by_method:
      qpa: {pretraining_steps: 2250, round_interval: 5000, queries_per_round: 10}
methods:
  qpa: {budgets: 100}
  default: {budgets: 50, tasks: walker-walk}
