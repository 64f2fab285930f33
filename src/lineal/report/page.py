"""The report: one HTML file that needs no network; and a model's summary for a notebook."""

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lineal.report import facts
from lineal.report.effects import CLASSES_ACROSS, effects_of
from lineal.tables.commands import fit_command
from lineal.tables.metrics import Scores
from lineal.tables.model_file import ModelFile
from lineal.tables.names import counted, number
from lineal.tables.output import PathLike, atomic_output, check_output
from lineal.tables.wording import model_facts, model_title, scoring_folds

if TYPE_CHECKING:
    from lineal.selection.diagnosis import Diagnosis

_NOTEBOOK_TERMS = 12
# Invisible characters that could hide or reorder the text around a name are written as codes.
_INVISIBLE = [*range(9), *range(11, 32), *range(127, 160), *range(0x202A, 0x202F)]
_CODES = {code: ascii(chr(code))[1:-1] for code in [*_INVISIBLE, *range(0x2066, 0x206A)]}


def write_report(
    content: ModelFile,
    path: PathLike,
    source: Any,
    inputs: Iterable[PathLike],
    **reading: str | None,
) -> "Diagnosis | None":
    """Write the page, and return the diagnosis in it. With no ``source`` there is none."""
    from lineal.report import figures

    check_output(path, inputs)
    found, here, with_rows = None, None, {}
    if source is not None:
        from lineal.report.unseen import unseen_predictions
        from lineal.tables.diagnosis import inquiry_of, judged

        inquiry, files = inquiry_of(content, source, **reading)
        found = judged(content, inquiry, files, reading)
        unseen = unseen_predictions(content, inquiry.study)
        here, words = unseen.scores, (found.headline, found.next_step, found.command)
        with_rows = {
            "verdict": facts.Verdict(found.verdict, *words, found.evidence),
            "unseen": unseen,
            "files": files,
            "error_pictures": figures.error_pictures(unseen.predictions),
            "curve_pictures": figures.curve_pictures(found, content),
        }
    pictures, key = figures.effect_pictures(content)
    fields = _fields(content, here) | {"effect_pictures": pictures, "key": key} | with_rows
    page = _render("report.html", fields | {"effects": effects_of(content)})
    with atomic_output(path, inputs) as file:
        file.write(page.encode(errors="backslashreplace"))
    return found


def notebook_html(content: ModelFile) -> str:
    """The top of the report and the strongest effects. It needs neither rows nor Matplotlib."""
    effects = effects_of(content, _NOTEBOOK_TERMS)
    return _render("notebook.html", _fields(content, None) | {"effects": effects})


def _fields(content: ModelFile, here: Scores | None) -> dict[str, Any]:
    return {
        "content": content,
        "target": content.target,
        "training": content.training,
        "errors": content.uncertainty.errors,
        "title": model_title(content),
        "facts": model_facts(content),
        "verdict": facts.saved_verdict(content),
        "tiles": facts.leading_scores(content),
        "warnings": facts.warnings_of(content, here),
        "scores": facts.score_lines(content, here),
        "folds": scoring_folds(content),
        "columns": facts.column_lines(content),
        "command": fit_command(content.training),
        "here": here,
        "unseen": None,
    }


def _render(name: str, fields: dict[str, Any]) -> str:
    return _templates().get_template(name).render(fields).translate(_CODES)


@cache
def _templates() -> Environment:
    loader = PackageLoader("lineal.report")
    templates = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    templates.filters |= {"counted": counted, "number": number}
    templates.filters["sentence"] = lambda text: f"{text[:1].upper()}{text[1:]}."
    templates.globals |= {"MOST_COLUMNS": facts.MOST_COLUMNS, "CLASSES_ACROSS": CLASSES_ACROSS}
    return templates
