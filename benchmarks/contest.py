"""One workload's contest: find each contender's quickest setting that is accurate enough."""

import json
import math
import statistics
import sys
import time

import numpy as np

from benchmarks import judge
from benchmarks.contenders import LIBRARIES, Contender
from benchmarks.problem import Answer, Problem
from benchmarks.processes import ContenderError

LINEAL = Contender("lineal")
ACCURACY = 1e-6
LONGEST_FIT = 60.0
LONGEST_PREPARATION = 300.0  # loading and compiling
LONGEST_ANCHOR = 20.0
CLOSE = 1.25  # a contender within this factor of the fastest still has a chance
SETTLE = 0.1  # seconds for the last process's BLAS threads to stop spinning


class Contest:
    """Trials are kept beside the problem's data, so that one library can be timed again alone.

    `lines` maps a contender's name to its trials, keyed by the digits of the tolerance ("6" is
    1e-6) or "default". `best` is the lowest objective that anyone has reached at each penalty.
    """

    def __init__(self, name, workload, processes):
        self.name, self.workload, self.processes = name, workload, processes
        self.folder = workload.recipe.folder()
        self.problem = Problem.load(self.folder, mapped=True)
        self.file = self.folder / "trials.json"
        stored = json.loads(self.file.read_text()) if self.file.exists() else {}
        self.lines = stored.get("lines", {})
        self.best = np.array(stored.get("best", np.full(len(self.problem.alphas), np.inf)))
        self.anchored = stored.get("anchored", False)
        self.prepared = None

    def run(self, libraries):
        peers = [peer for peer in self.workload.peers if peer.library in libraries]
        self.lines = {
            name: line for name, line in self.lines.items() if line["library"] not in libraries
        }
        if "lineal" in libraries:
            self.attempt(self.time_lineal, LINEAL)
        for peer in peers:
            if not self.anchored:
                self.attempt(self.anchor, peer)
            self.attempt(self.tune, peer)
        # A later answer can lower `best`, and so fail a setting that had passed.
        for peer in peers:
            if not self.lines[peer.name].get("error"):
                self.attempt(self.tune, peer)
        # Short fits are noisy and cheap to repeat; of the long ones, only the fastest is.
        fastest = self.time_to_beat()
        limit = CLOSE * fastest if fastest < 1 else fastest
        for peer in peers:
            if (passing := self.passing(peer.name)) and passing["seconds"] <= limit:
                self.attempt(self.repeat, peer, passing)
        winner = self.winner()
        if winner and self.lines[winner]["library"] in libraries:
            self.attempt(self.trial, Contender(self.lines[winner]["library"]), None, LONGEST_FIT)

    def attempt(self, step, contender, *arguments):
        line = self.lines.setdefault(contender.name, {"library": contender.library, "trials": {}})
        try:
            step(contender, *arguments)
        except (ContenderError, TimeoutError) as error:
            self.prepared = None
            line["error"] = str(error)
            self.log(contender, error)
        state = {"anchored": self.anchored, "best": self.best.tolist(), "lines": self.lines}
        self.file.write_text(json.dumps(state))

    def time_lineal(self, contender):
        self.fit(contender, None, 1, LONGEST_PREPARATION)
        self.repeat(contender, self.trial(contender, None, LONGEST_FIT))

    def tune(self, peer):
        """Tighten the tolerance until the answer passes, then loosen it until it fails."""
        library = LIBRARIES[peer.library]
        digits, trial = library.default, self.trial(peer, None)
        while self.excess(trial) > ACCURACY:
            if trial["seconds"] > CLOSE * self.time_to_beat() or digits >= library.tightest:
                return
            # The excess falls no faster than the tolerance squared, so this seldom overshoots.
            missing = math.log10(min(self.excess(trial), 1) / ACCURACY)
            digits = min(digits + math.ceil(missing / 2), library.tightest)
            trial = self.trial(peer, digits)
        while digits > 1 and self.excess(trial) <= ACCURACY and self.has_tolerance(peer):
            digits -= 1
            trial = self.trial(peer, None if digits == library.default else digits)

    def has_tolerance(self, peer):
        """Least squares with no L1 part is solved directly, unless by conjugate gradients."""
        direct = self.problem.family == "gaussian" and self.problem.l1_ratio == 0
        return not direct or peer.options.get("solver") == "sparse_cg"

    def anchor(self, peer):
        """Solve tightly with a peer, once, so that `best` never rests on lineal's word alone."""
        try:
            self.fit(peer, LIBRARIES[peer.library].tightest - 2, 1, LONGEST_ANCHOR)
        except TimeoutError:  # The next peer may manage it, and this one still races.
            self.prepared = None
            return
        self.judged(peer)
        self.anchored = True

    def trial(self, contender, digits, limit=None):
        trials = self.lines[contender.name]["trials"]
        key = str(digits or "default")
        if key not in trials:
            limit = limit or min(LONGEST_FIT, 1.5 * self.time_to_beat() + 1)
            trial = self.fit(contender, digits, 1, limit)
            if trial["seconds"] < 0.05:  # too short for one run to be trusted
                trial = self.fit(contender, digits, 5, LONGEST_FIT)
            trial = trials[key] = trial | self.judged(contender)
            self.log(contender, f"{key}: {trial['seconds']:.3g} s, excess {self.excess(trial):.0e}")
        return trials[key]

    def repeat(self, contender, trial):
        """Replace a trial's time with a median: of about a second's runs, and three at least."""
        repeats = int(np.clip(1 / trial["seconds"], 2, 500))
        again = self.fit(contender, trial["digits"], repeats, repeats * LONGEST_FIT)
        trial["runs"] += again["runs"]
        trial["seconds"] = statistics.median(trial["runs"])

    def fit(self, contender, digits, repeats, limit):
        ask, library = self.processes.ask, contender.library
        if self.prepared != contender.name:
            request = {"folder": str(self.folder), "options": contender.options}
            ask(library, "prepare", LONGEST_PREPARATION, **request)
            self.prepared = contender.name
        time.sleep(SETTLE)
        reply = ask(library, "run", limit, tolerance=digits and 10.0**-digits, repeats=repeats)
        runs = reply["seconds"]
        measured = {"seconds": statistics.median(runs), "runs": runs, "memory": reply.get("memory")}
        return {"digits": digits, **measured}

    def judged(self, contender):
        file = self.folder / "answer.bin"
        about = self.processes.ask(contender.library, "answer", LONGEST_PREPARATION, file=str(file))
        self.lines[contender.name] |= about
        answer = Answer.load(file, self.problem.outputs)
        file.unlink()
        values = judge.objectives(self.problem, answer)
        self.best = np.minimum(self.best, values)
        return {"objectives": values.tolist(), "nonzeros": int(np.count_nonzero(answer.coefs[-1]))}

    def excess(self, trial):
        return judge.excess(self.problem, trial["objectives"], self.best)

    def passing(self, name):
        """A contender's quickest accurate trial, or None."""
        trials = [t for t in self.lines[name]["trials"].values() if self.excess(t) <= ACCURACY]
        return min(trials, key=lambda trial: trial["seconds"], default=None)

    def winner(self):
        """The name of the fastest accurate peer, or None."""
        names = [name for name in self.lines if name != LINEAL.name and self.passing(name)]
        return min(names, key=lambda name: self.passing(name)["seconds"], default=None)

    def time_to_beat(self):
        winner = self.winner()
        return self.passing(winner)["seconds"] if winner else math.inf

    def log(self, contender, message):
        print(f"{self.name}: {contender.name}: {message}", file=sys.stderr, flush=True)
