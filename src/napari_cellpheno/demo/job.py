"""The whole job on the synthetic plate."""

from pathlib import Path

from napari_cellpheno.demo.plate import DemoFiles, write_plate
from napari_cellpheno.demo.stacks import write_patterns
from napari_cellpheno.demo.warm_up import finish_compiling
from napari_cellpheno.parallel import owning_process
from napari_cellpheno.plates import open_plate
from napari_cellpheno.progress import Progress, silent
from napari_cellpheno.project import Project
from napari_cellpheno.project.home import project_folder


def demo_folder() -> Path:
    """Where the demo's project is kept, unless the user names a folder."""
    return project_folder("synthetic-demo.cellpheno")


def start_sample(progress: Progress = silent) -> Project:
    """The project behind napari's sample plate.

    It is not the demo's own project, so that it starts with no labels.
    """
    return start_demo(project_folder("synthetic-sample.cellpheno"), progress)


def start_stacks_sample(progress: Progress = silent) -> Project:
    """A project of three z-stacks with five protein patterns, set to be measured whole."""
    project = Project.open(project_folder("synthetic-stacks.cellpheno"), create=True)
    is_new = not project.catalog.plates()
    project.add_plate(open_plate(write_patterns(project.folder, progress=progress).plate))
    if is_new:
        families = ["shape", "intensity", "haralick", "slf"]
        project.catalog.set_recipe(project.recipe_with(whole_stacks=True, families=families))
    return project


def start_demo(folder: Path, progress: Progress = silent) -> Project:
    """A project that holds the synthetic plate and its map, with nothing measured yet."""
    project = Project.open(folder, create=True)
    files = write_plate(project.folder, progress=progress)
    project.add_plate(open_plate(files.plate))
    project.set_plate_map(files.plate_map)
    return project


def finish_demo(project: Project, progress: Progress = silent) -> str:
    """Measure, label, train, classify and export, and say so. Earlier labels are kept."""
    files = DemoFiles(project.folder)
    finish_compiling(progress)
    with owning_process():  # other processes would take longer to start than this takes
        project.run(workers=1, progress=progress)
    if len(project.labels.counts()) < 2:
        project.import_labels(files.labels)
    project.train(progress=progress)
    project.train(final=True, progress=progress)
    project.classify(progress=progress)
    count = project.results.export_cells(files.cells)
    return (
        f"Classified {count:,} synthetic cells. The project and {files.cells.name} are in "
        f"{project.folder}"
    )
