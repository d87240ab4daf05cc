"""Build the wheel from the source archive, install it plainly, and use it outside the clone.

An editable install would hide a file or a dependency that the wheel lacks.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# Two discs that touch are split only with the trained weights, which are a file in the package.
TRIAL = """
import sys
from pathlib import Path

import npe2
import numpy as np

import napari_cellpheno as cp

assert Path(cp.__file__).is_relative_to(sys.prefix), cp.__file__
for name in cp.__all__:
    getattr(cp, name)

manifest = npe2.PluginManifest.from_distribution("napari-cellpheno")
assert "Plate" in [widget.display_name for widget in manifest.contributions.widgets]

y, x = np.mgrid[:128, :128]
discs = sum(np.hypot(y - 64, x - centre) < 12 for centre in (53, 75)) > 0
image = np.random.default_rng(0).poisson(100 + 900 * discs)
assert cp.segment_nuclei(image).max() == 2
"""


def run(*command: object, folder: Path) -> None:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    words = [str(word) for word in command]
    subprocess.run(words, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)


def main() -> None:
    uv = [sys.executable, "-m", "uv", "--quiet"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        programs = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
        run(*uv, "build", "--python", sys.executable, "--out-dir", folder, ROOT, folder=folder)
        run(*uv, "venv", "--python", sys.executable, "venv", folder=folder)
        run(*uv, "pip", "install", "--python", "venv", *folder.glob("*.whl"), folder=folder)
        run(programs / "python", "-c", TRIAL, folder=folder)
        run(programs / "cellpheno", "--help", folder=folder)
    print("The wheel works.")


if __name__ == "__main__":
    main()
