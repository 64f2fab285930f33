"""How each library is asked to solve a `Problem`, one module a library.

A Python module has `prepare(problem, tolerance, **options)`, which is not timed, and returns
`(fit, read)`: `fit()` is timed, and `read(fit())` gives the `Answer`. A tolerance of None leaves
every stopping rule at its default. `arrange(problem)` first puts X in the library's best layout.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Library:
    environment: str
    module: str
    default: int  # its default tolerance is about 10 ** -default
    tightest: int


LIBRARIES = {
    "lineal": Library("lineal", "ours", 0, 0),
    "scikit-learn": Library("python", "scikit_learn", 4, 10),
    "intelex": Library("python", "intelex", 4, 10),
    "glum": Library("python", "glum", 4, 9),
    "skglm": Library("python", "skglm", 4, 9),
    "celer": Library("python", "celer", 4, 10),
    "adelie": Library("adelie", "adelie", 7, 14),
    "glmnet": Library("r", "glmnet.R", 7, 14),
}


class Contender:
    """A library with a choice of solver or thread count, such as `Contender("adelie", threads=2)`.

    Two options apply to every Python peer: `blas_threads` limits BLAS and OpenMP, and `widen`
    converts float32 to float64 on the clock.
    """

    def __init__(self, library, **options):
        self.library = library
        self.options = options
        self.name = " ".join([library, *(f"{key}={value}" for key, value in options.items())])
