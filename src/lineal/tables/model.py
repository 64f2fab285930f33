"""The model that ``lineal.fit`` and ``lineal.load`` return."""

import math
import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import msgspec
import polars as pl

from lineal.arrays import is_lazy
from lineal.tables.effects import coefficient_table
from lineal.tables.evaluation import evaluate, score_fields
from lineal.tables.importance import column_importance
from lineal.tables.intervals import Intervals
from lineal.tables.model_file import ModelFile, read_model, write_model
from lineal.tables.names import Names, counted, split_names
from lineal.tables.output import PathLike, atomic_output, write_csv
from lineal.tables.reading import expand, names_files
from lineal.tables.scoring import Surprises, kept_names, score

if TYPE_CHECKING:
    from lineal.selection.diagnosis import Diagnosis


def load(path: PathLike) -> "Model":
    """Read a model saved by ``Model.save`` or ``lineal fit -o``. No code in the file is run.

    A damaged, altered or newer file raises ``InputError``.
    """
    return Model(read_model(path), loaded_from=path)


class Model:
    """A fitted model with its column recipe. ``content`` holds what the model file holds.

    Wherever a method takes ``data``, that is a path, a glob, a list of them or a data frame.

    >>> import lineal
    >>> table = {"x": [1, 2, 3, 4, 5, 6], "y": [3, 5, 7, 9, 11, 13]}
    >>> model = lineal.fit(table, target="y", penalty="none")
    >>> round(model.predict({"x": [10]})["prediction"][0], 9)
    21.0
    """

    def __init__(
        self,
        content: ModelFile,
        fitted_on: Iterable[PathLike] = (),
        loaded_from: PathLike | None = None,
    ) -> None:
        self.content = content
        # Files that no output may replace.
        self._data_files = [Path(one).absolute() for one in fitted_on]
        self._model_files = [Path(loaded_from).absolute()] if loaded_from else []

    def __repr__(self) -> str:
        content = self.content
        metric, heldout = next(iter(content.heldout.metrics.items()))
        return (
            f"<lineal {content.target.family} model of {content.target.column!r}: "
            f"{counted(len(content.coefficients), 'term')}, held-out {metric} {heldout.value:.4g}>"
        )

    def coefficients(self) -> pl.DataFrame:
        """One row for each term, intercept first (for a multinomial model, each term and class).

        ``coef`` is in the data's own units; a level's is its difference from ``reference``.
        Two-class models also have ``odds_ratio``. ``size`` is the change in the margin for one
        standard deviation of the term, and ``rows`` counts a level's or a flag's training rows.

        ``std_error``, ``lower`` and ``upper`` give a 95% interval. With no penalty there is a
        ``p_value``; with one, the interval is around ``debiased``. ``effect`` is for a step of
        ``per`` units, and ``importance`` is that of the term's whole column. See docs/inference.md.
        """
        return coefficient_table(self.content)

    def describe(self) -> dict[str, Any]:
        """The model as plain JSON values, as ``fit --json`` and ``show --json`` print it."""
        target, training = self.content.target, self.content.training
        terms = self.coefficients()
        values = terms["coef"].to_numpy().reshape(target.outputs, -1).T.tolist()
        values = [[one if math.isfinite(one) else None for one in row] for row in values]
        intercept, *coefficients = [
            dict(zip(target.labels, row, strict=True)) if len(row) > 1 else row[0] for row in values
        ]
        heldout = score_fields(self.content.heldout)
        classes = {"classes": target.labels} if target.classes else {"log_target": target.log}
        decision = (
            {"positive": target.labels[1], "threshold": target.threshold}
            if target.threshold
            else {}
        )
        return {
            "target": target.column,
            "family": target.family,
            **classes,
            **decision,
            "degree": self.content.recipe.degree,
            **msgspec.to_builtins(training),
            "intercept": intercept,
            "coefficients": dict(zip(terms["term"][1:], coefficients, strict=False)),
            "references": {one.name: one.levels[0].label for one in self.content.recipe.categories},
            "heldout": self.content.heldout.values(),
            "heldout_std_error": heldout["std_error"],
            "baseline": heldout["baseline"],
            "importance": column_importance(self.content),
            **_certainty(self.content, terms),
        }

    def predict(
        self,
        data: Any,
        *,
        keep: Names | None = None,
        interval: float | None = None,
        strict: bool = False,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> pl.DataFrame:
        """One row for each row of ``data``: ``keep`` as text, the prediction, the probabilities.

        Unseen levels, new missing values and values far outside the training range are counted in
        a ``DataWarning``; with ``strict`` they raise ``InputError``.

        An ``interval`` such as 0.95 adds ``lower`` and ``upper``: for a number, where one new
        observation should fall, and for classes, the bounds of the probability.

        A Dask data frame gives a lazy Dask data frame with the same index.
        """
        if is_lazy(data):
            from lineal.tables.lazy import lazy_predictions

            predict = partial(self.predict, keep=keep, interval=interval)
            return lazy_predictions(predict, data, strict)  # type: ignore[no-any-return]
        return pl.concat(self._predictions(data, keep, interval, strict, encoding, sheet))

    def write_predictions(
        self,
        data: Any,
        output: PathLike | IO[bytes],
        *,
        keep: Names | None = None,
        interval: float | None = None,
        strict: bool = False,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> None:
        """Write ``predict``'s rows as CSV in bounded memory, to a path or an open binary file."""
        batches = self._predictions(data, keep, interval, strict, encoding, sheet)
        if not isinstance(output, str | os.PathLike):
            # A stream cannot be taken back, so a table of one batch is checked whole beforehand.
            write_csv(chain(list(islice(batches, 2)), batches), output)
            return
        with atomic_output(output, self._inputs(data)) as file:
            write_csv(batches, file)

    def evaluate(
        self, data: Any, *, encoding: str | None = None, sheet: str | None = None
    ) -> dict[str, Any]:
        """Each metric on rows with a known target, and ``rows``, ``std_error`` and ``baseline``.

        The baseline always predicts the training mean. If the fit had weights and ``data`` has
        that column, rows count by it, and ``weight`` names it.
        """
        return evaluate(self.content, data, encoding, sheet)

    def diagnose(
        self, data: Any, *, encoding: str | None = None, sheet: str | None = None
    ) -> "Diagnosis":
        """Whether this model's settings underfit or overfit ``data``, why, and what to do next.

        They are refitted to parts of ``data``, which is normally the training table.
        """
        from lineal.tables.diagnosis import diagnose_model

        return diagnose_model(self.content, data, encoding=encoding, sheet=sheet)

    def report(
        self,
        path: PathLike,
        data: Any = None,
        *,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> "Diagnosis | None":
        """Write one HTML file that needs no network, and return the diagnosis that it shows.

        ``data`` is normally the training table. Without it there are no error plots or curves,
        and no diagnosis to return.
        """
        from lineal.report.page import write_report

        inputs = self._inputs(data)
        return write_report(self.content, path, data, inputs, encoding=encoding, sheet=sheet)

    def _repr_html_(self) -> str:
        from lineal.report.page import notebook_html

        return notebook_html(self.content)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON. An earlier file stays as it was until the new one is whole."""
        write_model(self.content, path, self._data_files)

    def to_sql(self, dialect: str, table: str = "data", keep: Names | None = None) -> str:
        """One SELECT of ``predict``'s columns from ``table``, for sqlite, postgres or duckdb."""
        kept = kept_names(split_names(keep, self.content.recipe.kinds), self.content)
        from lineal.tables import sql

        return sql.to_sql(self.content, dialect, table, kept)

    def _inputs(self, data: Any) -> list[PathLike]:
        return [*self._data_files, *self._model_files, *(expand(data) if names_files(data) else [])]

    def _predictions(
        self,
        data: Any,
        keep: Names | None,
        interval: float | None,
        strict: bool,
        encoding: str | None,
        sheet: str | None,
    ) -> Iterator[pl.DataFrame]:
        target, surprises = self.content.target, Surprises()
        labels = target.typed_labels()
        bounds = None if interval is None else Intervals(self.content, interval)
        for batch in score(
            self.content, data, surprises, keep=keep, encoding=encoding, sheet=sheet
        ):
            if not (strict and surprises.rows):  # read on all the same, to give the full counts
                columns = [*batch.kept, *target.predictions(batch.margins, labels)]
                yield pl.DataFrame([*columns, *(bounds(batch) if bounds else [])])
        surprises.report(strict)


def _certainty(content: ModelFile, terms: pl.DataFrame) -> dict[str, Any]:
    """The verdict and the standard errors, as ``describe`` gives them."""
    judged, errors = content.judgement, content.uncertainty.errors
    names = ("term", "class", "debiased", "std_error", "p_value", "lower", "upper")
    table = terms.select(name for name in names if name in terms.columns)
    table = table.with_columns(pl.when((real := pl.col(pl.Float64)).is_finite()).then(real))
    return {
        "verdict": judged and judged.verdict,
        "next_step": judged and judged.next_step,
        "inference": {
            "method": errors and errors.method,
            "notes": content.uncertainty.notes,
            "statistics": errors.statistics if errors else {},
            "terms": table.to_dicts() if errors else [],
        },
    }
