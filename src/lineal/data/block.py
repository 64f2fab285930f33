"""What every kind of storage offers to the passes."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from lineal.arrays import Array, Floats


class Typical(NamedTuple):
    """Each column's median and spread in a few rows: enough to centre and scale it roughly."""

    centre: Floats
    spread: Floats

    @property
    def scale(self) -> Floats:
        """What brings each column near unit size."""
        return 1 / np.where(self.spread > 0, self.spread, 1.0)


class Block(ABC):
    """Rows of X in memory. Several vectors are always the rows of one array."""

    n_rows: int
    n_columns: int
    is_stored = True  # as opposed to computed when needed

    @property
    @abstractmethod
    def product_cost(self) -> float:
        """The time of one product with a vector, in units of one dense entry read from memory."""

    @property
    @abstractmethod
    def gram_cost(self) -> float:
        """The time of the Gram matrix, in the same units."""

    @property
    @abstractmethod
    def tile_rows(self) -> int:
        """How many rows to take at a time, so that a second product finds them in cache."""

    @abstractmethod
    def slice(self, start: int, stop: int) -> "Block":
        """A range of rows, without copying."""

    @abstractmethod
    def take(self, rows: Array) -> "Block":
        """A copy of some rows."""

    @abstractmethod
    def columns(self, chosen: Array) -> "Block":
        """A packed copy of some columns, in the order given."""

    @abstractmethod
    def to_array(self) -> Array:
        """The entries as a dense (rows, columns) array, which may be a view."""

    @abstractmethod
    def times(self, vectors: Floats, constants: Floats | None = None) -> Floats:
        """``vectors @ X.T``, plus a constant for each vector."""

    @abstractmethod
    def transposed_times(self, vectors: Floats) -> Floats:
        """``vectors @ X``, in either memory order."""

    @abstractmethod
    def gram(
        self,
        rows: Array,
        weights: Floats,
        centre: Floats,
        extra: Floats,
        first: int = 0,
        scale: Floats | None = None,
    ) -> Floats:
        """Rows ``first`` onwards of Z'WZ, where Z is ``[X[rows] - centre, extra.T]``.

        The last row of ``extra`` is all ones. Giving a ``scale``, which brings the columns near
        unit size, permits float32 arithmetic; the result is in the original units either way.
        """

    @abstractmethod
    def row_gram(self, centre: Floats, weights: Floats, scale: float | None = None) -> Floats:
        """The rows-by-rows matrix Z W Z', where Z is X - centre and W weighs the columns.

        A ``scale`` that brings the weighted entries near unit size permits float32 arithmetic.
        """

    @abstractmethod
    def moments(self, weights: Floats, centre: Floats) -> Floats:
        """The weighted sums of X - centre and of its squares, as two rows."""

    @abstractmethod
    def typical(self, rows: Array) -> Typical:
        """The centre and spread of the given rows."""

    @abstractmethod
    def ordinary_squares(self, typical: Typical) -> Floats:
        """For the columns with no typical spread, the mean square about the centre less extremes.

        It is rough, and infinite where unknown or where no entry can be extreme.
        """

    def repack(self, chosen: Array, packed: "Block", kept: Array) -> "Block":
        """``columns(chosen)``, where ``chosen`` starts with the ``kept`` columns of ``packed``.

        The result may take over the memory of ``packed``, which must not be used again.
        """
        return self.columns(chosen)

    def materialise(self) -> "Block":
        """These rows in stored form. Call it on a tile before using the tile twice."""
        return self

    def subtract(self, centre: Floats) -> tuple["Block", Floats]:
        """Subtract from the entries as much of ``centre`` as storage allows; return the rest."""
        return self, centre

    def by_column(self) -> tuple[Array, Array | None, Floats]:
        """The starts, row indices and values of compressed columns; no indices if they are full."""
        packed = self.to_csc()
        return packed.indptr.astype(np.uint64), packed.indices.astype(np.uint32), packed.data

    def to_csc(self) -> Any:
        """The entries as a SciPy CSC array."""
        from scipy import sparse

        return sparse.csc_array(np.asarray(self.to_array(), np.float64))


def read_only(array: Array) -> Array:
    """A view that cannot be written. Numba compiles apart for each, so all inputs are made so."""
    view = array.view(np.ndarray)
    view.flags.writeable = False
    return view


def contiguous(vectors: Floats, length: int) -> Floats:
    """Vectors as the kernels read them. They check neither the layout nor the bounds."""
    if vectors.shape[1] != length:
        raise ValueError(f"vectors of length {vectors.shape[1]} cannot multiply {length} entries")
    return np.ascontiguousarray(vectors, np.float64)


def filled(constants: Floats | None, count: int, length: int) -> Floats:
    """``count`` rows, each holding its constant, or zero."""
    if constants is None:
        return np.zeros((count, length))
    return constants.repeat(length).reshape(count, length)


def centred_gram(gram: Floats, centre: Floats, first: int) -> Floats:
    """Centre, in place, rows ``first`` onwards of a Gram matrix whose last column is for ones.

    This cancels digits, so it is only for columns that lie near zero.
    """
    if centre.any():
        p = len(centre)
        gram[:, :p] -= np.outer(gram[:, -1], centre)
        gram[: p - first] -= np.outer(centre[first:], gram[-1])
    return gram
