"""A hidden level that walks on a grid of whole steps: each time it stays, drifts by one, or jumps anywhere."""

import numpy as np

from pad_cli.numerics.compiled import compiled, inline

# Times two jumps, this is still a normal number in single precision. Smaller ones would be slow.
_LEAST_LOG = -35.0


def summed_rows(table: np.ndarray, starts: np.ndarray, states: int, group: int, jointly: bool) -> np.ndarray:
    """table[b, starts[t, b] :][:states], added over each `group` of times, and `jointly` over b too.

    As (groups, b or 1, states), in single precision.
    """
    sums = np.zeros((-(-len(starts) // group), 1 if jointly else starts.shape[1], states), np.float32)
    _sum_rows(table, starts.clip(0, table.shape[1] - states).astype(np.int32), group, sums)
    return sums


@compiled
def _sum_rows(table: np.ndarray, starts: np.ndarray, group: int, sums: np.ndarray) -> None:
    for time in range(len(starts)):
        for column in range(starts.shape[1]):
            row, total = table[column, starts[time, column] :], sums[time // group, min(column, sums.shape[1] - 1)]
            for state in range(len(total)):
                total[state] += row[state]


def expected_states(log_likelihoods: np.ndarray, drift: float, jump: float) -> np.ndarray:
    """The posterior mean state, as (times, walks), from (times, walks, states), by the forward-backward recursions.

    Relative to staying, `drift` is the weight of a step to either side, and `jump` that of arriving from afar.
    These weigh every state at once, so a step in the data cannot trap them as it would a Kalman smoother.
    """
    likelihoods = np.empty_like(log_likelihoods)
    _below_greatest(*(array.reshape(-1, array.shape[2]) for array in (log_likelihoods, likelihoods)))
    np.exp(likelihoods, out=likelihoods)
    means = np.empty(likelihoods.shape[:2], np.float32)
    _forward_and_backward(likelihoods, np.float32(drift), np.float32(jump), np.empty_like(likelihoods[:, 0]), means)
    return means


@compiled
def _below_greatest(rows: np.ndarray, found: np.ndarray) -> None:
    """numpy is slow to reduce rows as short as these."""
    for row in range(len(rows)):
        greatest = rows[row, 0]
        for value in rows[row]:
            greatest = value if value > greatest else greatest
        for state in range(rows.shape[1]):
            found[row, state] = max(rows[row, state] - greatest, np.float32(_LEAST_LOG))


@inline
def _step(belief: np.ndarray, total: np.float32, drift: np.float32, jump: np.float32, prior: np.ndarray) -> None:
    """`belief` has a zero beyond each end."""
    scale = np.float32(1) / total
    for state in range(len(prior)):
        prior[state] = scale * (belief[state + 1] + drift * (belief[state] + belief[state + 2])) + jump


@compiled
def _forward_and_backward(
    likelihoods: np.ndarray, drift: np.float32, jump: np.float32, past: np.ndarray, means: np.ndarray
) -> None:
    times, walks, states = likelihoods.shape
    prior, belief = np.empty(states, np.float32), np.zeros(states + 2, np.float32)
    for walk in range(walks):
        prior[:] = 1
        for time in range(times):
            likelihood, filtered, total = likelihoods[time, walk], past[time], np.float32(0)
            for state in range(states):
                belief[state + 1] = filtered[state] = prior[state] * likelihood[state]
                total += filtered[state]
            _step(belief, total, drift, jump, prior)
        prior[:] = 1
        for time in range(times - 1, -1, -1):
            likelihood, filtered = likelihoods[time, walk], past[time]
            moment = weight = total = np.float32(0)
            for state in range(states):
                posterior = filtered[state] * prior[state]
                moment, weight = moment + posterior * np.float32(state), weight + posterior
                belief[state + 1] = prior[state] * likelihood[state]
                total += belief[state + 1]
            means[time, walk] = moment / weight
            _step(belief, total, drift, jump, prior)
