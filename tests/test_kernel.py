"""Kernels compile wherever the package is installed."""

import os
import subprocess
import sys

import pytest

from napari_cellpheno.kernel import announcing_compilation, kernel

MODULE = """
from napari_cellpheno.kernel import kernel

@kernel
def ratio(a, b):
    return a / b

print(ratio(1.0, 4.0), ratio(1.0, 0.0))
"""

# A file in a folder's place stops the administrator too, whom permissions would not.
NO_HOME = """
from numba.misc.appdirs import AppDirs
AppDirs.user_cache_dir = "__pycache__"
"""


@pytest.mark.parametrize("writable", [True, False])
def test_a_kernel_is_cached_if_it_can_be_and_works_either_way(tmp_path, writable):
    (tmp_path / "module.py").write_text(MODULE if writable else NO_HOME + MODULE, encoding="utf-8")
    if not writable:
        (tmp_path / "__pycache__").touch()
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    printed = subprocess.check_output([sys.executable, "module.py"], cwd=tmp_path, env=environment)
    assert printed.split() == [b"0.25", b"inf"]
    assert bool(list(tmp_path.rglob("*.nbi"))) == writable


def test_compiling_is_announced_once():
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # having no file, it is never in the cache
    double = kernel(namespace["double"])
    messages = []
    with announcing_compilation(messages.append):
        assert (double(2), double(0.25)) == (4, 0.5)
    assert messages == ["Compiling for this computer. This happens once and takes a moment."]
