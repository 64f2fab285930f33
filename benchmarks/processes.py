"""Start, ask and stop the process in which each library runs."""

import contextlib
import json
import os
import select
import signal
import subprocess

from benchmarks.contenders import LIBRARIES
from benchmarks.install import PROGRAMS, PROJECT

# These pin OpenBLAS to a kernel that may not be the machine's best.
BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


class ContenderError(Exception):
    """A contender is not installed, raised an error or died."""


class Processes(contextlib.AbstractContextManager):
    """One process a library, kept between workloads so that imports are paid for once."""

    def __init__(self):
        self.running = {}

    def __exit__(self, *error):
        for library in list(self.running):
            self.stop(library)

    def ask(self, library, command, limit, **arguments):
        """Return the reply; after `limit` seconds, end the process and raise TimeoutError."""
        if library not in self.running:
            self.running[library] = start(library)
        process = self.running[library]
        print(json.dumps({"command": command, **arguments}), file=process.stdin, flush=True)
        if not select.select([process.stdout], [], [], limit)[0]:
            self.stop(library)
            raise TimeoutError(f"stopped after {limit:.2g} s")
        line = process.stdout.readline()
        if not line:
            self.stop(library)
            raise ContenderError(f"its process ended with status {process.returncode}")
        reply = json.loads(line)
        if "error" in reply:
            raise ContenderError(reply["error"])
        return reply

    def stop(self, library):
        with self.running.pop(library) as process, contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # its own group: any workers it forked go too


def start(name):
    library = LIBRARIES[name]
    program = PROGRAMS[library.environment]
    if not program.exists():
        raise ContenderError("not installed; run `python -m benchmarks.install`")
    if library.environment == "r":
        arguments = [PROJECT / "benchmarks" / "contenders" / library.module]
    else:
        arguments = ["-m", "benchmarks.worker", name, library.module]
    return subprocess.Popen(
        [program, *arguments],
        cwd=PROJECT,
        env={key: value for key, value in os.environ.items() if key not in BLAS_OVERRIDES},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
