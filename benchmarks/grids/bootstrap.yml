# The Bayesian bootstrap on two further tuning tasks, with more seeds than the ablation has.
seeds: 8
baseline_seeds: 0
evaluation: {points: 1, final_episodes: 6}
defaults:
  n_envs: 4
  normalize: observations
  env_kwargs: {action_repeat: 4}
  metric: success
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
  drawer-close: {env: sb3_pref/metaworld-drawer-close-v3, steps: 5000, budgets: {B: 10}}
  window-close: {env: sb3_pref/metaworld-window-close-v3, steps: 8000, budgets: {B: 30}}
methods:
  bootstrap: {method: default, callback: {bootstrap: bayesian}}
  no-bootstrap: {method: default, callback: {bootstrap: false}}
