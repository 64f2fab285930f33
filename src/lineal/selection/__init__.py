"""Choosing among models: cross-validation, leave-one-out, curves and the verdict."""

from lineal.selection.cross_validation import (
    CrossValidation,
    OuterFit,
    choose,
    cross_validate,
    nested_score,
)
from lineal.selection.folds import Folds, Split
from lineal.selection.leave_one_out import leave_one_out

__all__ = [
    "CrossValidation",
    "Folds",
    "OuterFit",
    "Split",
    "choose",
    "cross_validate",
    "leave_one_out",
    "nested_score",
]
