"""Kernels compile wherever the package is installed."""

import os
import subprocess
import sys
from pathlib import Path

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


def in_new_install(cache: Path, script: str, *arguments) -> str:
    """What a script prints, with that folder as the cache of kernels."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.check_output(command, env=environment, text=True).strip()


def test_only_code_that_an_earlier_install_cached_is_dropped(tmp_path):
    script = """if True:
        import os
        from pathlib import Path
        from napari_cellpheno import kernel
        from napari_cellpheno.classifiers.solver import _shuffle

        folder = Path(_shuffle.stats.cache_path)
        for name in ("old.nbc", "new.nbc"):
            (folder / name).touch()
        os.utime(folder / "old.nbc", (1e9, 1e9))
        with kernel.dropping_outdated_code():
            _shuffle.compile("(uint64[::1], int64, uint64)")
        print(*(file.name for file in folder.glob("???.nbc")), kernel.cache_is_cold())
        kernel.mark_cache_warm()
        print(kernel.cache_is_cold())"""
    assert in_new_install(tmp_path, script).split() == ["new.nbc", "True", "False"]


@pytest.mark.slow
def test_after_compiling_ahead_the_usual_job_compiles_nothing(synthetic, tmp_path):
    script = """if True:
        import sys, threading
        from napari_cellpheno import Project, kernel, open_plate
        from napari_cellpheno.demo.warm_up import compile_ahead

        compile_ahead()
        [waiting] = set(threading.enumerate()) - {threading.main_thread()}
        waiting.join()
        folder, plate, labels = sys.argv[1:]
        with kernel.announcing_compilation(print), Project.open(folder, create=True) as project:
            project.add_plate(open_plate(plate))
            project.run()
            project.import_labels(labels)
            project.train()
            project.train(final=True)
            project.classify()
        print(kernel.cache_is_cold())"""
    inputs = tmp_path / "project", synthetic.plate, synthetic.labels
    assert in_new_install(tmp_path / "cache", script, *inputs) == "False"
