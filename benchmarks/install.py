"""Install the peers under `.peers/`, apart from lineal's own environment.

python -m benchmarks.install
"""

import importlib.util
import shutil
import subprocess
import sys
import venv
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
PEERS = PROJECT / ".peers"

PACKAGES = {
    "python": ["scikit-learn>=1.9", "scikit-learn-intelex", "glum", "skglm", "celer"],
    "adelie": ["adelie", "numpy<2"],
    "dask-ml": ["dask-ml"],
}
PROGRAMS = {
    "lineal": Path(sys.executable),
    "python": PEERS / "python" / "bin" / "python",
    "adelie": PEERS / "adelie" / "bin" / "python",
    "dask-ml": PEERS / "dask-ml" / "bin" / "python",
    "r": PEERS / "r" / "bin" / "Rscript",
}


def install_python(name):
    if not PROGRAMS[name].exists():
        venv.create(PEERS / name, symlinks=True)
    if importlib.util.find_spec("uv"):
        installer = ["uv", "pip", "install", "--python", PROGRAMS[name]]
    else:
        installer = ["pip", "--python", PROGRAMS[name], "install"]
    subprocess.run([sys.executable, "-m", *installer, *PACKAGES[name]], check=True)


def install_glmnet():
    if PROGRAMS["r"].exists():
        return
    if not shutil.which("micromamba"):
        print("glmnet will not race: it is installed with micromamba, which is not on PATH.")
        return
    command = ["micromamba", "create", "-y", "-q", "-p", PEERS / "r", "-c", "conda-forge"]
    subprocess.run([*command, "r-glmnet>=5", "r-jsonlite", "r-domc"], check=True)


if __name__ == "__main__":
    for environment in PACKAGES:
        install_python(environment)
    install_glmnet()
