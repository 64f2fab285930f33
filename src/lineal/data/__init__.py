"""Where the rows live: blocks (storage), data sets (partitions) and executors (who reads them)."""

from lineal.data.block import Block
from lineal.data.dataset import Dataset, Executor
from lineal.data.inputs import as_block, as_rows
from lineal.data.polynomial import Polynomial
from lineal.data.rows import Rows
from lineal.data.threads import limit_threads

__all__ = [
    "Block",
    "Dataset",
    "Executor",
    "Polynomial",
    "Rows",
    "as_block",
    "as_rows",
    "limit_threads",
]
