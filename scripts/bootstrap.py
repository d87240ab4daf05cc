"""Set up a clone in .venv, then open the demo or run the tests.

    python3 scripts/bootstrap.py demo [FOLDER] [--no-gui]
    python3 scripts/bootstrap.py test [PYTEST OPTIONS]

It uses the standard library alone, as nothing else is installed yet.
"""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

# Debian's and Ubuntu's names for what Qt and software OpenGL need.
QT_PACKAGES = [
    "fonts-dejavu-core",
    "libdbus-1-3",
    "libegl1",
    "libfontconfig1",
    "libgl1",
    "libgl1-mesa-dri",
    "libglib2.0-0",
    "libglx-mesa0",
    "libgssapi-krb5-2",
    "libxcb-cursor0",
    "libxcb-icccm4",
    "libxcb-keysyms1",
    "libxcb-shape0",
    "libxcb-xinerama0",
    "libxkbcommon-x11-0",
]


def run(*command, **environment):
    print("+", *command, flush=True)
    finished = subprocess.run(command, env={**os.environ, **environment}, check=False)
    if finished.returncode:
        sys.exit(finished.returncode)


def install_system_packages(packages):
    if not shutil.which("apt-get"):
        return
    if not importlib.util.find_spec("ensurepip"):
        packages = [*packages, "python3-venv"]
    listing = ["dpkg-query", "--show", "--showformat=${db:Status-Abbrev} ${Package} ${Provides}\n"]
    lines = subprocess.check_output(listing, text=True).replace(",", " ").splitlines()
    present = {name for line in lines if line.startswith("ii") for name in line.split()}
    if missing := [name for name in packages if name not in present]:
        apt = [*([] if os.geteuid() == 0 else ["sudo"]), "apt-get", "-qq"]
        run(*apt, "update")
        run(*apt, "install", "-y", *missing, DEBIAN_FRONTEND="noninteractive")


def install_python_packages(extra):
    """Again only when what is asked for has changed."""
    asked = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "napari.yaml"))
    done = VENV / f"installed-{extra}-{hashlib.sha256(asked).hexdigest()[:12]}"
    if not done.exists():
        run(sys.executable, "-m", "venv", VENV)
        run(PYTHON, "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}[{extra}]")
        done.touch()


def main(task="", *options):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("napari-cellpheno needs Python 3.11 or later. Run this with a newer Python.")
    if task == "demo":
        install_system_packages(QT_PACKAGES)
        install_python_packages("all")
        screens = os.environ.get("DISPLAY"), os.environ.get("WAYLAND_DISPLAY")
        if sys.platform == "linux" and not any(screens):
            print("There is no display, so the demo runs without opening napari.")
            options = (*options, "--no-gui")
        run(PYTHON, "-m", "napari_cellpheno", "demo", *options)
    elif task == "test":
        install_system_packages([*QT_PACKAGES, "xauth", "xvfb"])
        install_python_packages("dev")
        os.chdir(ROOT)
        # Without Xvfb to give each worker a screen, their windows would fight for the focus.
        workers = str(min(os.cpu_count() or 1, 4)) if shutil.which("Xvfb") else "0"
        run(PYTHON, "-m", "pytest", "-n", workers, *options, OPENBLAS_NUM_THREADS="1")
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
