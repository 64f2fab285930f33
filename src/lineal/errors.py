"""The errors and warnings that lineal raises on purpose."""


class InputError(ValueError):
    """Bad input or usage. The message is one line: the column, row or option, and the remedy."""


class ConvergenceWarning(UserWarning):
    """A fit is not known to be at its optimum. The message says why, and what to do."""
