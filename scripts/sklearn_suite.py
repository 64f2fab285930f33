"""Run scikit-learn's own installed tests of its linear models, with lineal's classes swapped in.

    python scripts/sklearn_suite.py [base ridge coordinate_descent ...] [-- pytest options]

Only tests that construct one of the swapped classes are counted. Many check private attributes,
the wording of messages or one solver's habits, so failures are expected: docs/scikit-learn.md
lists the kinds.
"""

import functools
import os
import sys
from collections import Counter
from pathlib import Path

import pytest
import sklearn.linear_model

import lineal

MODULES = (
    "base",
    "common",
    "ridge",
    "coordinate_descent",
    "sparse_coordinate_descent",
    "logistic",
    "sgd",
)


class Swap:
    """A pytest plugin that puts lineal's classes in place, and tallies the tests that use them."""

    def __init__(self):
        self.used, self.outcomes, self.failures = False, Counter(), {}
        self.classes = {
            name: getattr(lineal, name)
            for name in lineal.__all__
            if isinstance(getattr(sklearn.linear_model, name, None), type)
        }
        for name, ours in self.classes.items():
            home = sys.modules[getattr(sklearn.linear_model, name).__module__]
            setattr(sklearn.linear_model, name, ours)
            setattr(home, name, ours)
            for method in ("__init__", "__sklearn_is_fitted__"):
                setattr(ours, method, self.watched(getattr(ours, method)))

    def watched(self, method):
        @functools.wraps(method)
        def wrapper(*arguments, **options):
            self.used = True
            return method(*arguments, **options)

        return wrapper

    def pytest_collection_modifyitems(self, items):
        """Leave out tests that never name a swapped class: they would only time scikit-learn."""
        items[:] = [item for item in items if self.concerns_us(item)]

    def concerns_us(self, item):
        parameters = getattr(getattr(item, "callspec", None), "params", {})
        text = repr(parameters) + " ".join(item.function.__code__.co_names)
        return "array_api" not in item.name and any(name in text for name in self.classes)

    def pytest_runtest_setup(self):
        self.used = False

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and self.used:
            self.outcomes[report.outcome] += 1
            if report.failed:
                crash = getattr(report.longrepr, "reprcrash", None)
                reason = " ".join((crash.message if crash else str(report.longrepr)).split())
                test = report.nodeid.split("::")[-1].split("[")[0]
                self.failures.setdefault(test, []).append(reason[:200])


def main(arguments):
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    folder = Path(sklearn.linear_model.__file__).parent / "tests"
    files = [str(folder / f"test_{module}.py") for module in arguments[:cut] or MODULES]
    options = ["-c", os.devnull, "--rootdir", str(folder), "-p", "no:cacheprovider"]
    quiet = ["-qq", "--tb=no", "-rN", "--disable-warnings"]
    swap = Swap()
    status = pytest.main([*files, *options, *quiet, *arguments[cut + 1 :]], plugins=[swap])
    for test, reasons in swap.failures.items():
        print(f"{len(reasons):4} {test}: {reasons[0]}")
    passed, failed = swap.outcomes["passed"], swap.outcomes["failed"]
    print(f"{passed} of {passed + failed} passed")
    return 0 if status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) else int(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
