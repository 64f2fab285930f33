"""The optimisers as they are taught, to run and to watch.

`cost` is the function that they descend, in scaled coordinates; `methods` holds the optimisers;
`watch` records their steps and stops a rate that is too large; `diagnosis` explains a slow run;
`run` is the result, and `function` puts them together as ``lineal.descend``.
"""

from lineal.solvers.textbook.function import Options, descend, descend_on
from lineal.solvers.textbook.run import Descent
from lineal.solvers.textbook.watch import DivergenceError

__all__ = ["Descent", "DivergenceError", "Options", "descend", "descend_on"]
