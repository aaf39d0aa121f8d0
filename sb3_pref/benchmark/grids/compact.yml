# Does the default, with budget B, match the best baseline with twice that?
#
# The default was tuned on other tasks. Steps and SAC's settings were chosen on the true reward, and budgets from QPA
# alone: 2B is where it reaches roughly 50% to 80% of the true-reward score.
note: >
  The compact protocol: small networks, repeated actions and short runs. Steps count actions, as do the 50 of a segment.

seeds: 3
teachers: [oracle, mistake]
evaluation: {points: 4, episodes: 1, final_episodes: 10}

defaults:
  n_envs: 4
  normalize: observations
  env_kwargs: {action_repeat: 4}
  hyperparams:
    policy: sb3_pref.FastSACPolicy
    policy_kwargs: {net_arch: [64, 64], layer_norm: true}
    learning_rate: 2e-3
    batch_size: 128
    buffer_size: 200_000
    learning_starts: 1000
    train_freq: 4
    gradient_steps: 16
    gamma: 0.96
    tau: 0.05
    ent_coef: auto_0.1
    target_entropy: -2
  callback: {segment_length: 50}

tasks:
  cheetah-run:
    env: sb3_pref/dmc-cheetah-run-v0
    env_kwargs: {action_repeat: 6}
    steps: 24_000
    budgets: {half-B: 20, B: 40, 2B: 80}
  walker-run:
    env: sb3_pref/dmc-walker-run-v0
    steps: 28_000
    hyperparams: {target_entropy: 0, gamma: 0.97, policy_kwargs: {net_arch: [96, 96]}}
    budgets: {half-B: 60, B: 120, 2B: 240}
  window-open:
    env: sb3_pref/metaworld-window-open-v3
    metric: success
    steps: 16_000
    hyperparams: {n_steps: 2}
    budgets: {half-B: 50, B: 100, 2B: 200, 4B: 400}
    by_method:
      # On Meta-World QPA's authors fit as PEBBLE does, without crops. A round has 10 questions, as published.
      qpa: &no-crops
        {crops: null, max_epochs: 200, steps_per_answer: null, target_accuracy: 0.97, cumulative_accuracy: false,
         queries_per_round: 10}
      qpa-more: *no-crops
      qpa-older: *no-crops
      pebble: {queries_per_round: 10}
  door-close:
    env: sb3_pref/metaworld-door-close-v3
    metric: success
    steps: 8000
    hyperparams: {n_steps: 2}
    budgets: {half-B: 12, B: 25, 2B: 50}
    by_method:
      qpa: {<<: *no-crops, queries_per_round: null}

methods:
  default: {teachers: oracle, budgets: B, seeds: 5}
  qpa: {teachers: oracle, budgets: [B, 2B], seeds: 5}
  # QPA at 2B falls short of half the true-reward score on window-open, so there it also gets its published budget.
  qpa-more: {method: qpa, teachers: oracle, budgets: 4B, tasks: window-open}
  # Is it behind PEBBLE there because its questions come from so few episodes?
  qpa-older: {method: qpa, callback: {recent_episodes: 100}, teachers: oracle, budgets: 2B, tasks: window-open}
  pebble: {teachers: oracle, budgets: 2B}
  surf: {teachers: oracle, budgets: 2B, tasks: &two [cheetah-run, door-close]}
  rune: {teachers: oracle, budgets: 2B, tasks: *two}
  default-half: {method: default, teachers: oracle, budgets: half-B}
  default-noisy: {method: default, teachers: mistake, budgets: B, tasks: *two, seeds: 5}
  # The one other candidate for the default that has met these tasks with its present loss.
  bootstrap: &bootstrap {method: default, callback: {bootstrap: bayesian}, teachers: oracle, budgets: B, seeds: 5}
  bootstrap-noisy: {<<: *bootstrap, teachers: mistake, tasks: *two}
  rime: {teachers: mistake, budgets: B, tasks: *two}
