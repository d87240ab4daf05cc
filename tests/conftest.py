import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from benchmarks.cells import GAINS, label_brightness, stained_plate
from napari_cellpheno import Project, open_plate
from napari_cellpheno.cli import main
from napari_cellpheno.demo.plate import WELLS, write_plate

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data(pytestconfig):
    """The folder of public data, which is not part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("CELLPHENO_DATA", default))
    if not folder.is_dir():
        stop = pytest.fail if pytestconfig.getoption("--require-data") else pytest.skip
        stop("no real data: set CELLPHENO_DATA to its folder")
    return folder.resolve()


@pytest.fixture(scope="session")
def synthetic(tmp_path_factory):
    """Six wells of the demo plate, with their map, example labels and truth. Do not change them."""
    wells = [well for well in WELLS if well.name in ("B02", "B06", "B09", "D02", "D07", "D09")]
    return write_plate(tmp_path_factory.mktemp("synthetic"), wells=wells, sites=1)


@pytest.fixture(scope="session")
def measured_once(synthetic, tmp_path_factory):
    with Project.open(tmp_path_factory.mktemp("measured"), create=True) as project:
        project.add_plate(open_plate(synthetic.plate))
        project.set_plate_map(synthetic.plate_map)
        project.run()
    return project.folder


@pytest.fixture
def project(measured_once, tmp_path):
    """The synthetic plate, measured and not yet labelled."""
    with Project.open(shutil.copytree(measured_once, tmp_path / "screen.cellpheno")) as copy:
        yield copy


@pytest.fixture
def labelled(project, synthetic):
    project.import_labels(synthetic.labels)
    return project


@pytest.fixture(scope="session")
def stained_once(tmp_path_factory):
    """A project of plates of unequal staining, and which cells of their wells are bright."""
    folder = tmp_path_factory.mktemp("stained")
    truth = {}
    with Project.open(folder / "project", create=True) as project:
        for seed, (name, gain) in enumerate(GAINS.items()):
            truth[name] = stained_plate(folder / name, gain, seed)
            project.add_plate(open_plate(folder / name))
        project.run(project.recipe_with(families=["shape", "intensity"]), workers=1)
        label_brightness(project, "usual", truth["usual"])
        project.train()
    return project.folder, truth


@pytest.fixture
def stained(stained_once, tmp_path):
    """That project with no controls marked, and a model that has learnt on the usual plate."""
    with Project.open(shutil.copytree(stained_once[0], tmp_path / "stained")) as project:
        yield project


@pytest.fixture
def cellpheno(capsys):
    """Run a command, check its exit code, and return all that it printed."""

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert stopped.value.code == code, printed
        return printed.out + printed.err

    return run
