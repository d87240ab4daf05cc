"""Every accuracy of the default settings: outlines, MitoCheck, and two whole projects."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks import micronuclei, mitocheck, segmentation, spots
from benchmarks.harness import data_folder, print_table
from napari_cellpheno import Project, open_plate


def smears(project: Project) -> Iterator[list[str]]:
    """Blood smears and point labels of Naruenatthanaset et al."""
    folder = data_folder() / "phenotypes" / "chula-rbc"
    project.add_plate(open_plate(folder / "images"))
    project.run()
    points = project.import_labels(folder / "labels.csv").cells
    missed = sum("no cell" in stray.reason for stray in project.models.examples().strays)
    yield ["Chula smears: points that land on a cell", f"{1 - missed / points:.1%}"]
    yield ["Chula smears: RBF SVM", project.train(final=True).summary]


def translocation(project: Project) -> Iterator[list[str]]:
    """BBBC013, trained on the controls of rows A, B, E and F and scored on the other controls."""
    project.add_plate(open_plate(data_folder() / "plates" / "bbbc013"))
    project.set_plate_map(data_folder() / "plate-maps" / "bbbc013.csv")
    project.run()
    roles = project.results.roles(1)
    trained = "ABEF"
    for role in ("negative", "positive"):
        fields = [f for f in project.catalog.fields() if roles.get(f.well) == role]
        project.labels.set_whole(
            [f for f in fields if f.well[0] in trained], project.phenotypes.add(role)
        )
    project.train(final=True)
    wells: pd.DataFrame = project.results.tally().wells()
    scored = wells[
        wells.Role.isin(["negative", "positive"]) & ~wells.Metadata_Well.str[0].isin(list(trained))
    ]
    nuclear = scored.groupby("Role").Fraction_positive
    z_prime = 1 - 3 * nuclear.std().sum() / nuclear.mean().diff().iloc[-1]
    yield ["BBBC013: Z′ of the nuclear fraction", f"{z_prime:.3f}"]


def whole_projects() -> Iterator[list[str]]:
    for job in (smears, translocation):
        with (
            tempfile.TemporaryDirectory() as folder,
            Project.open(Path(folder), create=True) as project,
        ):
            yield from job(project)


def main() -> None:
    print_table(["From folder to model", "Result"], whole_projects())
    segmentation.print_accuracy()
    spots.print_accuracy()
    micronuclei.main()
    mitocheck.main(choices=1)


if __name__ == "__main__":
    main()
