"""The options of a fit, checked before any data is read."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, get_args

from lineal.errors import InputError
from lineal.tables.model_file import Penalty
from lineal.tables.names import Names
from lineal.tables.reading.table import DATE_ORDERS, DECIMAL_MARKS
from lineal.tables.recipe import MAX_DEGREE
from lineal.tables.target import Cost, Family

MAX_FOLDS = 50


@dataclass(frozen=True)
class Options:
    """What ``lineal.fit`` was asked for; its docstring describes each field."""

    target: str | None = None
    penalty: Penalty | Literal["auto"] = "auto"
    alpha: float | None = None
    rule: Literal["min", "1se"] = "min"
    degree: int | Literal["auto"] = 1
    firth: bool = False
    features: Names | None = None
    drop: Names | None = None
    categorical: Names | None = None
    family: Family | None = None
    positive: object = None
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    log_target: bool = False
    cost: str | Mapping[str, float] | None = None
    cv: int = 5
    seed: int = 0
    threads: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    dates: str | None = None
    decimal: str | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        _one_of("penalty", self.penalty, ("auto", *get_args(Penalty)))
        _one_of("rule", self.rule, ("min", "1se"))
        open_ended = {"family": get_args(Family), "dates": DATE_ORDERS, "decimal": DECIMAL_MARKS}
        for name, choices in open_ended.items():
            if (value := getattr(self, name)) is not None:
                _one_of(name, value, tuple(choices))
        if self.degree != "auto":
            _whole("degree", self.degree, 1, MAX_DEGREE, ", or auto")
        _whole("cv", self.cv, 3, MAX_FOLDS, ": one fold scores while the others choose the penalty")
        _whole("seed", self.seed, 0, 2**32 - 1)
        if self.threads is not None:
            _whole("threads", self.threads, 1, 4096)
        self._check_penalty()
        if self.group is not None and self.time is not None:
            raise InputError("--group and --time each decide the folds; give one of them")
        self.prices()

    def _check_penalty(self) -> None:
        alpha = self.alpha
        if alpha is not None and not (isinstance(alpha, Real) and 0 <= alpha < math.inf):
            raise InputError(f"--alpha must be a number, 0 or more, not {alpha!r}")
        if self.firth and (alpha or self.rule != "min" or self.penalty not in ("auto", "none")):
            raise InputError(
                "--firth replaces the penalty; leave out --penalty, --alpha and --rule"
            )
        if self.penalty == "none" and alpha:
            raise InputError("--alpha is a penalty's strength; leave it out with --penalty none")
        if self.rule == "1se" and (alpha is not None or self.penalty == "none"):
            raise InputError("--rule chooses alpha; leave it out with --alpha or --penalty none")

    @property
    def unpenalised(self) -> bool:
        return self.penalty == "none" or self.alpha == 0 or self.firth

    def prices(self) -> Cost | None:
        """``cost`` as a pair of prices; one that is left out is 1."""
        if self.cost is None:
            return None
        try:
            pairs: Iterable[Any] = (
                (part.split("=") for part in self.cost.split(","))
                if isinstance(self.cost, str)
                else self.cost.items()
            )
            given = {name.strip().lower(): float(price) for name, price in pairs}
            cost = Cost(**{"fn": 1.0, "fp": 1.0, **given})
            if 0 < cost.fn <= 1e100 and 1e-9 <= cost.fp / cost.fn <= 1e9:
                return cost
        except (ValueError, TypeError, AttributeError):
            pass
        raise InputError(
            f"--cost must look like fn=5,fp=1 (the positive prices of a missed positive "
            f"and of a false alarm), not {self.cost!r}"
        )

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults, as JSON values, to repeat the fit with."""
        values = {one.name: (getattr(self, one.name), one.default) for one in fields(self)}
        return {
            name: _plain(value)
            for name, (value, default) in values.items()
            if name not in ("threads", "scheduler") and _plain(value) != default
        }


def _plain(value: object) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, Mapping):
        return {name: _plain(one) for name, one in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [str(one) for one in value]
    return str(value)


def _one_of(option: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"--{option} must be one of {', '.join(choices)}, not {value!r}")


def _whole(option: str, value: Any, low: int, high: int, why: str = "") -> None:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"--{option} is {value!r}; give a whole number from {low} to {high}{why}")
