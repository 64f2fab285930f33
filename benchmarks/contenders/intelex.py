"""scikit-learn-intelex: scikit-learn's estimators over Intel's oneDAL."""

from functools import partial

from sklearnex import linear_model

from benchmarks.contenders import scikit_learn

arrange = scikit_learn.arrange
prepare = partial(scikit_learn.prepare, models=linear_model)
