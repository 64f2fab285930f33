"""A quadratic plus the penalty, solved exactly. Every Gram-based route ends here."""

import numpy as np

from lineal.arrays import Array, Floats
from lineal.data.threads import checkpoint
from lineal.kernels import active_set, cholesky
from lineal.kernels.active_set import FACTOR_ALPHA, JITTER, MINIMISE, ROOT, SIZE, TABLE_ROWS
from lineal.kernels.dense import aligned
from lineal.objective import Penalty

MAX_GRAM = 12_000  # coordinates; the matrix and its factor then take 2.3 GB
_MAX_PAUSES = 2000


class Quadratic:
    """A Hessian and a penalty, with a Cholesky factor that is kept from one solve to the next.

    The matrix may be larger than the penalty, whose length says how much of it is in use.
    """

    def __init__(self, matrix: Floats, penalty: Penalty, jitter: float = JITTER) -> None:
        self.state, self.slots = np.zeros(3), np.empty(0, np.int64)
        self.factor = np.empty((0, 0))
        self.small = np.empty((cholesky.BATCH, cholesky.PANEL))
        self.corner = np.empty((cholesky.BATCH, cholesky.BATCH))
        self.extend(matrix, penalty)
        self.jitter = jitter

    @classmethod
    def factored(
        cls, matrix: Floats, l2: Floats, alpha: float, jitter: float = JITTER
    ) -> "Quadratic":
        """With the factor of ``matrix + alpha * diag(l2)`` over the live coordinates, in order."""
        zeros = np.zeros((1, len(l2)))
        free = cls(matrix, Penalty.ridge(l2), jitter)
        free.minimise(zeros, free.roots[None].copy(), np.array([alpha]), zeros.copy(), 0.5)
        return free

    def replace(self, matrix: Floats, jitter: float = JITTER) -> None:
        """Take another Hessian for the same coordinates."""
        self.matrix, self.jitter, self.state[SIZE] = matrix, jitter, 0
        self.table[ROOT] = np.sqrt(np.maximum(matrix.diagonal()[: self.table.shape[1]], 0.0))
        self.dead = self.table[ROOT] == 0
        self.any_dead = bool(np.count_nonzero(self.dead))

    def extend(self, matrix: Floats, penalty: Penalty, renumbered: Array | None = None) -> None:
        """Take more coordinates, keeping the factor. Old coordinate j becomes ``renumbered[j]``."""
        n, size = len(penalty.l1), int(self.state[SIZE])
        if renumbered is not None:
            slots = self.slots[:size]
            lost = ((slots >= 0) & (renumbered[slots] < 0)).any()
            size, slots[:] = 0 if lost else size, np.where(slots >= 0, renumbered[slots], -1)
        if len(self.slots) < n + 8:
            room = (n + n // 4 + 16) // 16 * 16 + 8
            factor, self.slots = aligned((room, room)), np.resize(self.slots, room)
            factor[:size, :size] = self.factor[:size, :size]
            self.factor, self.work = factor, aligned((cholesky.BATCH, room))
        self.penalty, self.table = penalty, np.zeros((TABLE_ROWS, n))
        self.table[:4] = penalty.table
        self.replace(matrix)
        self.state[SIZE] = size

    @property
    def roots(self) -> Floats:
        """The square roots of the Hessian's diagonal: each coordinate's scale."""
        return np.asarray(self.table[ROOT])

    def minimise(
        self,
        anchors: Floats,
        slopes: Floats,
        alphas: Floats,
        x: Floats,
        forcing: float = 0.0,
        stiffness: Floats | None = None,
        slack: float = 0.0,
        chained: bool = False,
    ) -> tuple[Floats, Floats]:
        """Move each row of x, in place, to the minimum of its alpha's model.

        Each has its anchor and slope, or all share one, and its Hessian is ``stiffness`` times the
        matrix. If ``chained``, each starts where the last ended. A solve may stop once it has cut
        the optimality residual to ``forcing`` times its first, or to ``slack`` times each
        coordinate's own penalty slope. Returns the models' gradients, and their fall from the
        anchors.
        """
        gradients, gains = np.empty(x.shape), np.empty(len(x))
        stiffness = np.ones(len(x)) if stiffness is None else stiffness
        models = (self.matrix, anchors, slopes, alphas, stiffness, forcing, slack, self.jitter)
        space = (self.table, self.factor, self.slots, self.state, self.work, self.small)
        address, done = MINIMISE.address(active_set.minimise), 0
        for pause in range(_MAX_PAUSES + len(x)):
            patient = pause < _MAX_PAUSES
            done = active_set.minimise_each(
                address, *models, x, *space, self.corner, chained, patient, done, gradients, gains
            )
            if done == len(x):
                break
            checkpoint()
        return gradients, gains

    def least_eigenvalue(self) -> float:
        """Of the factored face scaled to a unit diagonal, estimated by inverse iteration."""
        size = int(self.state[SIZE])
        if size == 0:
            return 1.0
        slots, vector = self.slots[:size], self.work[0, :size]
        ridge = self.state[FACTOR_ALPHA] * self.penalty.l2
        roots = np.where(slots >= 0, np.sqrt(self.roots**2 + ridge)[slots], 1.0)
        vector[:] = np.cos(np.arange(size) ** 2 * 1.3)
        for _ in range(2):
            vector *= roots / np.sqrt(vector @ vector)
            cholesky.solve(self.factor, size, self.work, self.small)
            vector *= roots
        return float(1 / np.sqrt(vector @ vector)) if np.isfinite(vector).all() else 0.0

    def conditioning(
        self, alpha: float, x: Floats, reach: float, among: Array | bool = True
    ) -> float:
        """The least eigenvalue over the coordinates that no L1 penalty can hold in place.

        An L1 penalty well above the gradient's rounding error certifies its coordinate whatever
        the Hessian is. ``reach`` is the size of the terms that the gradient sums.
        """
        penalty, roots = self.penalty, self.roots
        if penalty.has_l2 and alpha > 0:  # A firm ridge bounds it at no cost.
            ridge = alpha * penalty.l2
            if (bound := float((ridge / (ridge + roots * roots)).min())) > 1e-5:
                return bound
        loose = among & penalty.movable & ~self.dead & (alpha * penalty.l1 <= 1e-11 * reach * roots)
        if penalty.bounded.any():
            loose &= (penalty.lower < x) & (x < penalty.upper)
        chosen = np.flatnonzero(loose)
        if len(chosen) < 2:
            return 1.0
        face = self.slots[: int(self.state[SIZE])]
        same_ridge = self.state[FACTOR_ALPHA] <= 2 * alpha or not penalty.l2.any()
        if same_ridge and len(face) == len(chosen) and (np.sort(face) == chosen).all():
            return self.least_eigenvalue()
        matrix = self.matrix[np.ix_(chosen, chosen)]
        return Quadratic.factored(matrix, penalty.l2[chosen], alpha).least_eigenvalue()
