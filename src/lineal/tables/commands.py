"""The command that repeats a fit, or makes the one that a verdict advises."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from lineal.tables.model_file import Training

_SWITCHES = ("log_target", "firth")


def fit_command(
    training: Training, changes: Mapping[str, Any] | None = None, files: Sequence[str] = ()
) -> str:
    """With ``changes`` to its options, of which None removes one; and on other ``files``."""
    words = ["lineal", "fit", *(files or training.files or ["DATA"])]
    for name, value in {**training.options, **(changes or {})}.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, dict):
            value = [f"{key}={one}" for key, one in value.items()]
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        if value is not None:
            words += [flag] if name in _SWITCHES else [flag, text]
    return shlex.join(words)
