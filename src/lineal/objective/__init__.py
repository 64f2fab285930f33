"""What is minimised: a loss for each row, plus a penalty on the coefficients."""

from lineal.objective.losses import LOSSES, Loss
from lineal.objective.penalty import Penalty

__all__ = ["LOSSES", "Loss", "Penalty"]
