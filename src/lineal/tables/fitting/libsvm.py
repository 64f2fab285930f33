"""Learning from a LIBSVM file, whose features are all numbers and stay sparse."""

from pathlib import Path
from typing import Any

import numpy as np

from lineal.data.partitions import Local
from lineal.errors import InputError
from lineal.tables.fitting.examples import Examples, Roles, check_rows
from lineal.tables.fitting.options import Options
from lineal.tables.fitting.parts import Part
from lineal.tables.names import listed, split_names
from lineal.tables.reading import Kind, expand, read_libsvm
from lineal.tables.recipe import Number, Recipe

_FOR_TABLES = {"categorical", "weight", "group", "time", "degree", "sheet", "encoding"}
_FOR_TABLES |= {"dates", "decimal"}


def read_sparse_examples(source: Any, options: Options, names: list[str] | None = None) -> Examples:
    """The file's rows; with ``names``, those columns alone. The labels take the target's name."""
    if unusable := sorted(_FOR_TABLES & set(options.given())):
        raise InputError(f"--{unusable[0]} does not apply to a LIBSVM file; leave it out")
    if options.scheduler:
        raise InputError("a LIBSVM file is fitted in memory; leave out --scheduler")
    matrix, labels, found = read_libsvm(source, names)
    wanted, dropped = set(split_names(options.features)), set(split_names(options.drop))
    if names is None and (unknown := sorted((wanted | dropped) - set(found))):
        raise InputError(f"the file has no feature {listed(unknown)}; give indices that it holds")
    kept = [
        j for j, name in enumerate(found) if name not in dropped and (not wanted or name in wanted)
    ]
    if not kept:
        raise InputError("no feature is left to predict from; check --features and --drop")
    roles = Roles(options.target or "label", [found[j] for j in kept])
    check_rows(len(labels), roles.target)
    kinds: dict[str, Kind] = dict.fromkeys(roles.columns, "number")
    files = [Path(name) for name in expand(source) if name != "-"]
    matrix = matrix if len(kept) == len(found) else matrix[:, kept]
    parts = Local.of([Part.of(labels.to_frame(roles.target))])
    return Examples(roles, parts, [len(labels)], kinds, files, sparse=matrix)


def sparse_recipe(examples: Examples) -> Recipe:
    matrix, names = examples.sparse, examples.roles.features
    low, high = (bound(axis=0).toarray().ravel() for bound in (matrix.min, matrix.max))
    rows, columns = matrix.shape
    mean = matrix.sum(axis=0) / rows
    scale = np.where(high > low, high - low, 1.0)
    deviations = (matrix.data - mean[matrix.indices]) / scale[matrix.indices]
    zeros = rows - np.bincount(matrix.indices, minlength=columns)
    squares = np.bincount(matrix.indices, deviations**2, columns) + zeros * (mean / scale) ** 2
    sd = np.where(high > low, scale * np.sqrt(squares / rows), 1.0)
    described = zip(names, mean.tolist(), sd.tolist(), low.tolist(), high.tolist(), strict=True)
    return Recipe(dict.fromkeys(names, "number"), [Number(*one) for one in described], [])
