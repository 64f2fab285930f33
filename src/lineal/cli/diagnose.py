"""Say whether a model underfits or overfits a table, why, and what to do next."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from lineal.cli.arguments import add_data, add_json, add_model, add_report
from lineal.cli.terminal import harmless, heading, paragraph, print_json, table, tell
from lineal.tables.names import number

if TYPE_CHECKING:
    from lineal.selection.curves import Curve
    from lineal.selection.diagnosis import Diagnosis

_SHOWN_POINTS = 7


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_data(parser)
    add_report(parser)
    add_json(parser)


def run(arguments: Namespace) -> None:
    from lineal.tables.model import load

    model = load(arguments.model)
    reading = {"encoding": arguments.encoding, "sheet": arguments.sheet}
    if arguments.report is None:
        found = model.diagnose(arguments.data, **reading)
    else:
        reported = model.report(arguments.report, arguments.data, **reading)
        assert reported is not None
        found = reported
    if arguments.json:
        print_json(found.to_dict())
    else:
        print(diagnosis_summary(found), flush=True)
    if arguments.report:
        tell(f"wrote the report to {arguments.report}")


def diagnosis_summary(found: "Diagnosis") -> str:
    lines = []
    for title, curve in [
        ("Learning curve", found.learning),
        ("Penalty curve", found.penalty),
        ("Degree curve", found.degree),
    ]:
        if curve is not None:
            lines += [*heading(title, curve.note or found.metric), *_points(curve)]
    lines += heading("Evidence")
    lines += [line for sentence in found.evidence for line in paragraph(sentence, "  - ")]
    lines += verdict_lines(found.verdict, found.headline, found.next_step, found.command)
    return "\n".join(lines).strip("\n")


def verdict_lines(verdict: str, headline: str, next_step: str, command: str | None) -> list[str]:
    """The command is never wrapped, so that it can be pasted."""
    lines = [*heading(f"Verdict: {verdict}"), *paragraph(f"{headline[:1].upper()}{headline[1:]}.")]
    return (
        lines + paragraph(next_step, "  Next: ") + ([f"    {harmless(command)}"] if command else [])
    )


def _points(curve: "Curve") -> list[str]:
    count = len(curve.x)
    even = {round(step * (count - 1) / (_SHOWN_POINTS - 1)) for step in range(_SHOWN_POINTS)}
    rows = [[curve.label, "training", "held out", "std. error", ""]]
    for i in sorted(even | {curve.current, curve.best}):
        x = number(curve.x[i], 3) if curve.label == "alpha" else f"{curve.x[i]:,.0f}"
        marks = ["this model"] * (i == curve.current) + ["best"] * (i == curve.best)
        losses = number(curve.train[i]), number(curve.heldout[i]), number(curve.heldout_error[i], 2)
        rows.append([x, *losses, "" if curve.label == "rows" else ", ".join(marks)])
    return table(rows, ">>>><")
