"""SB3's SAC with its gradient step compiled, for grids of many small runs.

On small networks nearly all of a stock update is Python. This one does the same arithmetic in fp32, which
``tests/benchmark/test_compiled_sac.py`` checks against the stock class. Acting, the buffer and the callbacks are SB3's.
It takes two hidden layers of one width, vector observations and a learned entropy coefficient.
"""

from functools import partial

import numba
import numpy as np
import torch as th
from stable_baselines3 import SAC
from stable_baselines3.sac.policies import LOG_STD_MAX, LOG_STD_MIN

from sb3_pref.compute.mlp import LAYER_NORM_EPSILON
from sb3_pref.policies.networks import SQUASH_EPSILON

compiled = partial(numba.njit, cache=True, fastmath=True, error_model="numpy")
f32 = np.float32


@compiled()
def _layers(flat, n_in, width, n_out, norm):
    """Each layer's weight, and its rows of bias, gain and shift, as views of ``flat``."""
    layers, start, hidden_rows = [], 0, 3 if norm else 1
    for inputs, outputs, rows in ((n_in, width, hidden_rows), (width, width, hidden_rows), (width, n_out, 1)):
        middle, end = start + outputs * inputs, start + outputs * (inputs + rows)
        layers.append((flat[start:middle].reshape(outputs, inputs), flat[middle:end].reshape(rows, outputs)))
        start = end
    return layers


@compiled()
def _forward(layers, inputs):
    """The outputs, and what the backward pass needs of each hidden layer."""
    tape = []
    for weight, extras in layers[:-1]:
        sums = inputs @ weight.T
        width, outputs, inverse_std = sums.shape[1], np.empty_like(sums), np.empty(len(sums), f32)
        for row in range(len(sums)):
            if len(extras) == 1:
                for unit in range(width):
                    outputs[row, unit] = max(sums[row, unit] + extras[0, unit], f32(0))
                continue
            mean, variance = f32(0), f32(0)
            for unit in range(width):
                mean += sums[row, unit] + extras[0, unit]
            mean /= f32(width)
            for unit in range(width):
                sums[row, unit] += extras[0, unit] - mean
                variance += sums[row, unit] ** 2
            inverse_std[row] = inverse = f32(1 / np.sqrt(variance / width + LAYER_NORM_EPSILON))
            for unit in range(width):
                sums[row, unit] *= inverse
                outputs[row, unit] = max(sums[row, unit] * extras[1, unit] + extras[2, unit], f32(0))
        tape.append((inputs, sums, inverse_std, outputs))
        inputs = outputs
    return inputs @ layers[-1][0].T + layers[-1][1], tape


@compiled()
def _backward(layers, tape, gradient, into, for_weights):
    """Write the parameters' gradients ``into`` layers of the same shape; or else return the inputs' gradient."""
    if for_weights:
        np.dot(gradient.T, tape[-1][3], into[-1][0])
        into[-1][1][0] = gradient.sum(axis=0)
    for depth in (1, 0):
        (inputs, normed, inverse_std, outputs), extras, of_extras = tape[depth], layers[depth][1], into[depth][1]
        gradient = gradient @ layers[depth + 1][0]
        width, of_extras[:] = gradient.shape[1], 0
        for row in range(len(gradient)):
            for unit in range(width):
                gradient[row, unit] *= f32(outputs[row, unit] > 0)
            if len(extras) > 1:
                mean, along = f32(0), f32(0)
                for unit in range(width):
                    of_extras[1, unit] += gradient[row, unit] * normed[row, unit]
                    of_extras[2, unit] += gradient[row, unit]
                for unit in range(width):
                    gradient[row, unit] *= extras[1, unit]
                    mean += gradient[row, unit]
                    along += gradient[row, unit] * normed[row, unit]
                mean, along, inverse = mean / f32(width), along / f32(width), inverse_std[row]
                for unit in range(width):
                    gradient[row, unit] = (gradient[row, unit] - mean - along * normed[row, unit]) * inverse
            for unit in range(width):
                of_extras[0, unit] += gradient[row, unit]
        if for_weights:
            np.dot(gradient.T, inputs, into[depth][0])
    return gradient if for_weights else gradient @ layers[0][0]


@compiled()
def _adam(weights, gradient, moments, step, rate):
    size, correction = f32(rate / (1 - 0.9**step)), f32((1 - 0.999**step) ** -0.5)
    means, squares = moments[0], moments[1]
    for index in range(len(weights)):
        means[index] += f32(0.1) * (gradient[index] - means[index])
        squares[index] += f32(0.001) * (gradient[index] ** 2 - squares[index])
        weights[index] -= size * means[index] / (np.sqrt(squares[index]) * correction + f32(1e-8))


@compiled()
def _act(actor, observations, noise):
    """Squashed actions beside their observations, their log probabilities, and what the backward pass needs."""
    heads, tape = _forward(actor, observations)
    (rows, n_actions), n_observed = noise.shape, observations.shape[1]
    both, log_probs, spreads = np.empty((rows, n_observed + n_actions), f32), np.zeros(rows, f32), np.empty_like(noise)
    for row in range(rows):
        for index in range(n_observed):
            both[row, index] = observations[row, index]
        for index in range(n_actions):
            log_std = min(max(heads[row, n_actions + index], f32(LOG_STD_MIN)), f32(LOG_STD_MAX))
            spreads[row, index] = noise[row, index] * np.exp(log_std)
            both[row, n_observed + index] = action = np.tanh(heads[row, index] + spreads[row, index])
            squash = np.log(f32(1) - action**2 + f32(SQUASH_EPSILON))
            log_probs[row] -= (noise[row, index] ** 2 + np.log(2 * np.pi)) / 2 + log_std + squash
    return both, log_probs, heads, spreads, tape


@compiled()
def _update(weights, moments, steps, targets, batch, noise, width, norm, rate, tau, target_entropy):
    """One gradient step. ``weights``, ``moments`` and ``steps`` are of the actor, the critics and the coefficient."""
    observations, actions, next_observations, rewards, discounts = batch
    (rows, n_observed), n_actions, half = observations.shape, actions.shape[1], len(targets) // 2
    of_actor, of_critics, n_in = np.empty_like(weights[0]), np.empty_like(weights[1]), n_observed + n_actions
    actor, actor_into = [_layers(flat, n_observed, width, 2 * n_actions, False) for flat in (weights[0], of_actor)]
    critics, critics_into, target_critics = [
        [_layers(flat[start : start + half], n_in, width, 1, norm) for start in (0, half)]
        for flat in (weights[1], of_critics, targets)
    ]

    proposed, log_probs, heads, spreads, actor_tape = _act(actor, observations, noise[0])
    alpha = np.exp(weights[2][0])
    _adam(weights[2], np.full(1, -(log_probs.mean() + target_entropy), f32), moments[2], steps[2], rate)

    following, next_log_probs, _, _, _ = _act(actor, next_observations, noise[1])
    lower = np.minimum(_forward(target_critics[0], following)[0], _forward(target_critics[1], following)[0])
    wanted = rewards + discounts * (lower - alpha * next_log_probs.reshape(rows, 1))
    taken = np.concatenate((observations, actions), axis=1)
    for index in range(2):
        values, tape = _forward(critics[index], taken)
        _backward(critics[index], tape, (values - wanted) / f32(rows), critics_into[index], True)
    _adam(weights[1], of_critics, moments[1], steps[1], rate)

    (first, first_tape), (second, second_tape) = _forward(critics[0], proposed), _forward(critics[1], proposed)
    on_first = (first <= second).astype(f32)
    of_inputs = _backward(critics[0], first_tape, -on_first, critics_into[0], False)
    of_inputs += _backward(critics[1], second_tape, on_first - f32(1), critics_into[1], False)
    of_heads = np.empty_like(heads)
    for row in range(rows):
        for index in range(n_actions):
            action, is_free = (
                proposed[row, n_observed + index],
                LOG_STD_MIN <= heads[row, n_actions + index] <= LOG_STD_MAX,
            )
            slope = f32(1) - action**2
            of_mean = (of_inputs[row, n_observed + index] + 2 * alpha * action / (slope + SQUASH_EPSILON)) * slope
            of_heads[row, index] = of_mean / rows
            of_heads[row, n_actions + index] = is_free * (of_mean * spreads[row, index] - alpha) / rows
    _backward(actor, actor_tape, of_heads, actor_into, True)
    _adam(weights[0], of_actor, moments[0], steps[0], rate)

    followed = weights[1]
    for index in range(len(targets)):
        targets[index] += f32(tau) * (followed[index] - targets[index])


def _flattened(parameters: list[th.Tensor]) -> np.ndarray:
    """One array that the parameters are views of from now on."""
    flat = th.nn.utils.parameters_to_vector(parameters).detach()
    th.nn.utils.vector_to_parameters(flat, parameters)
    return flat.numpy()


class CompiledSAC(SAC):
    def _setup_model(self) -> None:
        super()._setup_model()
        actor, widths = self.actor, self.policy.net_arch
        if len(widths) != 2 or widths[0] != widths[1] or self.ent_coef_optimizer is None or self.use_sde:
            raise ValueError("CompiledSAC needs two hidden layers of one width, ent_coef='auto' and no gSDE.")
        heads = [actor.mu.weight, actor.log_std.weight, actor.mu.bias, actor.log_std.bias]
        groups = [*actor.latent_pi.parameters(), *heads], list(self.critic.parameters()), [self.log_ent_coef]
        self._weights = tuple(map(_flattened, groups))
        self._targets = _flattened(list(self.critic_target.parameters()))

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        # In the optimisers' state, so that resetting a critic's optimiser resets these too.
        states = [own.state["flat"] for own in (self.actor.optimizer, self.critic.optimizer, self.ent_coef_optimizer)]
        for state, weights in zip(states, self._weights):
            if not state:
                state.update(moments=np.zeros((2, len(weights)), f32), step=0)
        drawn = self.replay_buffer.sample(batch_size * gradient_steps, env=self._vec_normalize_env)
        discounts = (1 - drawn.dones) * (self.gamma if drawn.discounts is None else drawn.discounts)
        columns = [own.float().numpy() for own in (*drawn[:3], drawn.rewards, discounts)]
        noises = th.randn(gradient_steps, 2, batch_size, drawn.actions.shape[1]).numpy()
        moments, rate = tuple(state["moments"] for state in states), self.lr_schedule(self._current_progress_remaining)
        settings = (
            self.policy.net_arch[0],
            getattr(self.policy, "layer_norm", False),
            rate,
            self.tau,
            self.target_entropy,
        )
        for number, noise in enumerate(noises):
            for state in states:
                state["step"] += 1
            # Dealt out in turn, so that each batch has hybrid replay's share of recent steps.
            batch = tuple(column[number::gradient_steps].copy() for column in columns)
            steps = tuple(state["step"] for state in states)
            _update(self._weights, moments, steps, self._targets, batch, noise, *settings)
        self._n_updates += gradient_steps
        self.logger.record("train/ent_coef", float(self.log_ent_coef.detach().exp()))
