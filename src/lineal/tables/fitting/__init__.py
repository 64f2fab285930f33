"""From a table to a model.

`examples` reads the rows and `survey` sums them up; `outcome` and `columns` turn the survey into a
target and a recipe; `folds` and `problem` make the engine's data set; `search` cross-validates it,
and `heldout` scores the choice. `steps` runs them in order.
"""

from lineal.tables.fitting.problem import Problem, problem_of
from lineal.tables.fitting.steps import fit

__all__ = ["Problem", "fit", "problem_of"]
