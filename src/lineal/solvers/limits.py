"""What cannot be fitted on streamed or distributed rows, said before they are read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lineal.data import Polynomial
from lineal.data.chunked import as_arrays
from lineal.data.lazy import LazyRows
from lineal.errors import InputError
from lineal.solvers.costs import MAX_STREAMED_GRAM
from lineal.solvers.settings import Settings


def refuse_too_wide(settings: Settings, n_columns: int, outputs: int, penalised: bool) -> None:
    """Away from resident rows, a kink or a bound is handled on a Gram matrix, which every
    partition must return on every pass."""
    size = outputs * (n_columns + 1)
    if size > MAX_STREAMED_GRAM + 1 and not settings.penalty(n_columns).is_smooth(penalised):
        raise InputError(
            f"an L1 penalty or bounds on {outputs * n_columns:,} coefficients needs the rows in "
            f"one machine's memory, since each partition would return a matrix of "
            f"{8 * size**2 / 1e9:,.1f} GB (the limit is {MAX_STREAMED_GRAM:,} coefficients); "
            "use a ridge penalty or fewer columns"
        )


def lazy_rows(
    arrays: Sequence[Any],
    settings: Settings,
    penalised: bool,
    degree: int,
    interaction_only: bool,
    levels: tuple[int, ...] = (),
) -> LazyRows:
    """Compute and keep Dask collections (see LazyRows.of), unless their fit would be refused."""
    arrays = as_arrays(arrays)
    inputs = arrays[0].shape[1] - len(levels)
    polynomial = None if degree == 1 else Polynomial.of(inputs, degree, interaction_only)
    n_columns = (polynomial.n_columns if polynomial else inputs) + sum(levels)
    refuse_too_wide(settings, n_columns, 1, penalised)
    rows = LazyRows.of(arrays, settings.loss.categorical, levels)
    if settings.loss.output_per_class or len(rows.labels) > 2:
        refuse_too_wide(settings, n_columns, len(rows.labels), penalised)
    return replace(rows, polynomial=polynomial)
