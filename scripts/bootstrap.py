"""Set up a clone in .venv, then open the demo, run the tests or check the code.

    python3 scripts/bootstrap.py demo [FOLDER] [--no-gui]
    python3 scripts/bootstrap.py test [PYTEST OPTIONS]
    python3 scripts/bootstrap.py lint
    python3 scripts/bootstrap.py install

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
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")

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
    """Show a command and run it. If it fails, exit with its code."""
    print("+", *command, flush=True)
    finished = subprocess.run(command, env={**os.environ, **environment}, check=False)
    if finished.returncode:
        sys.exit(finished.returncode)


def missing_system_packages(packages):
    """Those that Debian or Ubuntu has yet to install. Other systems lack none."""
    if not shutil.which("apt-get"):
        return []
    if not importlib.util.find_spec("ensurepip"):
        packages = [*packages, "python3-venv"]
    listing = ["dpkg-query", "--show", "--showformat=${db:Status-Abbrev} ${Package} ${Provides}\n"]
    lines = subprocess.check_output(listing, encoding="utf-8").replace(",", " ").splitlines()
    present = {name for line in lines if line.startswith("ii") for name in line.split()}
    return [name for name in packages if name not in present]


def may_use_sudo(packages):
    """Ask, where someone is there to answer."""
    if not sys.stdin.isatty():
        return True
    print("These system packages are missing:", *packages)
    try:
        answer = input("Install them with `sudo apt-get install`? [y/N] ")
    except EOFError:
        return False
    return answer.strip().lower() in ("y", "yes")


def install_system_packages(packages):
    missing = missing_system_packages(packages)
    if not missing:
        return
    apt = ["apt-get", "-qq"]
    if os.geteuid() != 0:
        if not may_use_sudo(missing):
            print("Going on without them. If a later step fails, have them installed.")
            return
        apt = ["sudo", *apt]
    run(*apt, "update")
    run(*apt, "install", "-y", *missing, DEBIAN_FRONTEND="noninteractive")


def install_python_packages(extra):
    """Install the clone with an extra, unless that was done since its requirements changed."""
    asked = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "napari.yaml"))
    done = VENV / f"installed-{extra}-{hashlib.sha256(asked).hexdigest()[:12]}"
    if not done.exists():
        run(sys.executable, "-m", "venv", VENV)
        # On an older macOS, an older wheel is better than a newer release that needs a compiler.
        install = ["-m", "pip", "install", "--quiet", "--prefer-binary"]
        run(PYTHON, *install, "--editable", f"{ROOT}[{extra}]")
        done.touch()


def demo(*options):
    install_system_packages(QT_PACKAGES)
    install_python_packages("all")
    has_display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if sys.platform == "linux" and not has_display:
        print("There is no display, so the demo runs without opening napari.")
        options = (*options, "--no-gui")
    run(PYTHON, "-m", "napari_cellpheno", "demo", *options)


def test(*options):
    install_system_packages([*QT_PACKAGES, "xauth", "xvfb"])
    install_python_packages("dev")
    os.chdir(ROOT)
    # Without Xvfb to give each worker a screen, their windows would fight for the focus.
    workers = str(min(os.cpu_count() or 1, 4)) if shutil.which("Xvfb") else "0"
    command = [PYTHON, "-m", "pytest", "-n", workers, "--dist", "worksteal", *options]
    run(*command, OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")


def install():
    install_system_packages([])
    install_python_packages("dev")


def lint():
    install()
    os.chdir(ROOT)
    run(PROGRAMS / "ruff", "check", ".")
    run(PROGRAMS / "ruff", "format", "--check", ".")
    run(PROGRAMS / "lint-imports")
    run(PROGRAMS / "mypy", "--strict", "src")


def main(task="", *options):
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("napari-cellpheno needs Python 3.11 or later. Run this with a newer Python.")
    if task == "demo":
        demo(*options)
    elif task == "test":
        test(*options)
    elif task == "install" and not options:
        install()
    elif task == "lint" and not options:
        lint()
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
