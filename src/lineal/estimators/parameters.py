"""What each constructor parameter accepts. A name means the same in every estimator."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Rule(NamedTuple):
    accepts: Callable[[Any], Any]
    description: str

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.description} or {other.description}",
        )


def one_of(*options: str | None) -> Rule:
    return Rule(
        lambda value: (value is None or isinstance(value, str)) and value in options,
        ", ".join(map(repr, options)),
    )


def whole(least: int) -> Rule:
    return Rule(
        lambda value: isinstance(value, Integral) and int(value) >= least,
        f"a whole number of {least} or more",
    )


def number(test: Callable[[Any], Any], description: str) -> Rule:
    return Rule(lambda value: isinstance(value, Real) and test(value), description)


def several(rule: Rule) -> Rule:
    def accepts(values: Any) -> bool:
        array = np.asarray(values, dtype=object)
        return array.ndim == 1 and len(array) > 0 and all(map(rule.accepts, array))

    return Rule(accepts, f"a list in which each is {rule.description}")


NONE = one_of(None)
FLAG = Rule(lambda value: isinstance(value, Integral | np.bool_) and value in (0, 1), "True, False")
NOT_NEGATIVE = number(lambda value: 0 <= value < np.inf, "a finite number of 0 or more")
POSITIVE = number(lambda value: value > 0, "a number above 0")
SHARE = number(lambda value: 0 <= value <= 1, "a number from 0 to 1")

# The engine checks penalty_factor and bounds, and scikit-learn checks cv and scoring.
RULES = {
    **dict.fromkeys(
        [
            "fit_intercept",
            "copy_X",
            "positive",
            "warm_start",
            "standardize",
            "interaction_only",
            "dual",
            "firth",
            "refit",
            "store_cv_results",
            "alpha_per_target",
        ],
        FLAG,
    ),
    "alpha": NOT_NEGATIVE,
    "alphas": whole(1) | several(NOT_NEGATIVE),
    "C": POSITIVE,
    "Cs": whole(1) | several(POSITIVE),
    "class_weight": Rule(lambda value: isinstance(value, dict), "a dict")
    | one_of("balanced", None),
    "degree": whole(1),
    "eps": number(lambda value: 0 < value <= 1, "a number above 0 and at most 1"),
    "gcv_mode": one_of("auto", "svd", "eigen", None),
    "intercept_scaling": POSITIVE,
    "l1_ratio": SHARE,
    "max_iter": whole(1) | NONE,
    "n_jobs": Rule(lambda value: isinstance(value, Integral), "a whole number") | NONE,
    "precompute": FLAG | one_of("auto") | Rule(lambda value: np.ndim(value) == 2, "a Gram matrix"),
    "rule": one_of("min", "1se"),
    "selection": one_of("cyclic", "random"),
    "tol": NOT_NEGATIVE,
    "verbose": FLAG | whole(0),
}
