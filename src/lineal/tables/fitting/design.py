"""A table as a textbook would set it out, for the optimisers that `lineal descend` runs."""

from dataclasses import replace
from typing import Any

import numpy as np

from lineal.data import Dataset, Polynomial
from lineal.data.inputs import expand_block
from lineal.errors import InputError
from lineal.tables.fitting.examples import read_examples
from lineal.tables.fitting.options import Options
from lineal.tables.fitting.steps import prepare


def read_design(source: Any, degree: int | None, **given: Any) -> tuple[Dataset, str, list[str]]:
    """The rows, their family, and notes on what was done to them.

    They are encoded as `lineal.fit` would, less reference levels; powers are of raw numbers.
    """
    options = Options(**given)
    labelled, recipe, set_aside = prepare(read_examples(source, options), options)
    notes = [
        *labelled.examples.notes,
        *(f"Set aside {column}: {why}." for column, why in set_aside.items()),
        *(f"Filled {one.missing:,} missing {one.column} with the mean." for one in recipe.flagged),
    ]
    if (rows := labelled.dataset(recipe).resident) is None:
        raise InputError("the table is too large for descend to hold; give a sample of its rows")
    kept = np.setdiff1d(np.arange(recipe.width), recipe.references())
    polynomial = (
        None if degree is None or degree == 1 else Polynomial.of(len(recipe.numbers), degree)
    )
    block = expand_block(rows.block.columns(kept), polynomial)
    data = Dataset.of_rows(rows._replace(block=block, fold=None))
    names, target = np.array(recipe.terms(), object)[kept].tolist(), labelled.target
    data = replace(data, polynomial=polynomial, names=names, labels=target.labels)
    return data, target.family, notes
