"""The losses of scikit-learn's SGD estimators, one row at a time."""

from lineal.arrays import Floats
from lineal.kernels.compiling import helper, kernel
from lineal.kernels.elementary import exp_nonpositive, log1p_unit

# From HINGE on, the target is -1 or +1.
SQUARED, HUBER, INSENSITIVE, SQUARED_INSENSITIVE = range(4)
HINGE, SQUARED_HINGE, PERCEPTRON, MODIFIED_HUBER, LOG = range(4, 9)


@helper
def loss_and_slope(loss: int, epsilon: float, margin: float, y: float) -> tuple[float, float]:
    if loss < HINGE:
        error = margin - y
        size, sign = abs(error), 1.0 if error > 0.0 else -1.0
        if loss == SQUARED or (loss == HUBER and size <= epsilon):
            return error * error / 2, error
        if loss == HUBER:
            return epsilon * (size - epsilon / 2), sign * epsilon
        if size <= epsilon:
            return 0.0, 0.0
        if loss == INSENSITIVE:
            return size - epsilon, sign
        return (size - epsilon) * (size - epsilon), 2 * sign * (size - epsilon)
    agreement = margin * y
    if loss == LOG:
        odds = exp_nonpositive(-abs(agreement))
        if agreement < 0.0:
            return log1p_unit(odds) - agreement, -y / (1 + odds)
        return log1p_unit(odds), -y * odds / (1 + odds)
    shortfall = (0.0 if loss == PERCEPTRON else 1.0) - agreement
    if shortfall < 0.0:
        return 0.0, 0.0
    if loss in (HINGE, PERCEPTRON):
        return shortfall, -y
    if loss == MODIFIED_HUBER and agreement < -1.0:
        return -4 * agreement, -4 * y
    return shortfall * shortfall, -2 * y * shortfall


@kernel
def evaluate(loss: int, epsilon: float, margins: Floats, y: Floats, weights: Floats) -> float:
    """The weighted sum of the losses. The margins are replaced by their weighted slopes."""
    total = 0.0
    for i in range(len(y)):
        value, slope = loss_and_slope(loss, epsilon, margins[i], y[i])
        total += weights[i] * value
        margins[i] = weights[i] * slope
    return total
