"""Users' arrays, checked and wrapped as rows."""

from typing import Any

import numpy as np

from lineal.arrays import Array, CodedMatrix, Floats
from lineal.data.block import Block, read_only
from lineal.data.dense import DenseBlock
from lineal.data.derived import DerivedBlock
from lineal.data.joined import JoinedBlock
from lineal.data.polynomial import Polynomial
from lineal.data.rows import Rows, spread_evenly
from lineal.data.sparse import SparseBlock
from lineal.errors import InputError

_MOST_CENTRED = 1 << 14  # columns; no exact model so wide has a centre to subtract as it predicts


def as_block(X: Any, to_fit: bool = False) -> Block:
    """Wrap a dense, sparse or coded matrix. Float arrays and canonical CSR are not copied."""
    if isinstance(X, Block):
        return X
    if isinstance(X, CodedMatrix):
        numbers = DenseBlock.of(_numbers(X.numeric, "X"))
        if not X.levels:
            return numbers
        return JoinedBlock.side_by_side(numbers, SparseBlock.of_codes(X.codes, X.levels))
    matrix = X if hasattr(X, "tocsr") else _numbers(X, "X")
    if matrix.ndim != 2:
        raise InputError(
            f"X must have rows and columns, but its shape is {matrix.shape}; "
            "for a single feature use X.reshape(-1, 1)"
        )
    if isinstance(matrix, np.ndarray):
        return DenseBlock.of(matrix)
    block = _sparse_block(matrix)
    return _far_columns_dense(block) if to_fit or block.n_columns <= _MOST_CENTRED else block


def _sparse_block(matrix: Any) -> SparseBlock:
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy() if rows is matrix else rows
        rows.sum_duplicates()
    return SparseBlock.of(rows.indptr, rows.indices, _numbers(rows.data, "X"), rows.shape[1])


def _far_columns_dense(block: SparseBlock) -> Block:
    """A column far from zero, such as a year, must be centred entry by entry. It has hardly any
    zeros, so holding it dense costs nothing."""
    sample = block.take(spread_evenly(32, block.n_rows))
    common = np.flatnonzero(np.bincount(sample.indices) > 0.8 * sample.n_rows)
    if not len(common):
        return block
    full = DenseBlock.of(sample.columns(common).to_array())
    centre, spread = full.typical(np.arange(full.n_rows))
    far = common[(np.abs(centre) > 10 * spread) & ((spread > 0) | (centre != 1))]
    if not len(far):
        return block
    rest = np.delete(np.arange(block.n_columns), far)
    return JoinedBlock(
        DenseBlock.of(block.columns(far).to_array()), block.columns(rest), (far, rest)
    )


def expand_block(block: Block, polynomial: Polynomial | None) -> Block:
    """The block's polynomial terms. Category columns after its inputs stay as they are."""
    if polynomial is None:
        return block
    if isinstance(block, JoinedBlock) and len(polynomial.shift) < block.n_columns:
        return JoinedBlock.side_by_side(DerivedBlock(block.dense, polynomial), block.sparse)
    return DerivedBlock(block, polynomial)


def unexpanded(block: Block) -> Block:
    """The inverse of expand_block."""
    if isinstance(block, JoinedBlock) and isinstance(block.dense, DerivedBlock):
        return JoinedBlock.side_by_side(block.dense.source, block.sparse)
    return block.source if isinstance(block, DerivedBlock) else block


def as_rows(X: Any, y: Any, weight: Any = None, offset: Any = None, fold: Any = None) -> Rows:
    """Check everything but the entries of X, whose faults show for free in the first pass."""
    block = as_block(X, to_fit=True)
    n = block.n_rows
    weights = None if weight is None else _column(weight, "sample_weight", n, repeat=True)
    if weights is not None and (weights.ndim > 1 or (n and weights.min() < 0)):
        if weights.ndim > 1:
            raise InputError(f"sample_weight must be one number a row, not shape {weights.shape}")
        row = int(np.argmax(weights < 0))
        raise InputError(f"sample_weight is negative in row {row}; weights must be zero or more")
    return Rows(
        block,
        _column(y, "y", n),
        weights,
        None if offset is None else _column(offset, "offset", n, repeat=True),
        None if fold is None else read_only(np.ascontiguousarray(fold, np.int32)),
    )


def _numbers(values: Any, name: str) -> Array:
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("it is complex")
        return array if array.dtype.kind == "f" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must hold real numbers ({error}); lineal.fit takes tables with text"
        ) from None


def _column(values: Any, name: str, n_rows: int, repeat: bool = False) -> Floats:
    whole = isinstance(values, np.ndarray) and values.dtype.kind in "biu"
    array = _numbers(values, name)
    if repeat and array.ndim == 0:
        array = np.full(n_rows, array)
    if array.ndim not in (1, 2) or len(array) != n_rows:
        raise InputError(
            f"X has {n_rows:,} rows but {name} has shape {array.shape}; they must match"
        )
    if not whole and not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0][0]
        raise InputError(f"{name} has NaN or infinity in row {row}; drop the row or fill it in")
    return read_only(np.ascontiguousarray(array, np.float64))
