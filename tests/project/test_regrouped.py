"""Files that are grouped into other plates than before are never in a project twice."""

import pytest

from napari_cellpheno import CellphenoError, Project, open_plate
from napari_cellpheno.plates import open_plates
from tests.plates.files import write_images


@pytest.mark.parametrize("separator", ["_", "/"])
def test_treatments_that_were_added_as_plates(tmp_path, separator):
    names = (f"DMSO{separator}B02.tif", f"Taxol{separator}B03.tif")
    folder = write_images(tmp_path / "plate", *names)
    with Project.open(tmp_path / "screen.cellpheno", create=True) as project:
        apart = "{plate}_{well}" if separator == "_" else "{well}"
        for plate in 2 * open_plates(folder, pattern=apart):
            project.add_plate(plate)
        with pytest.raises(CellphenoError, match="counted twice"):
            project.add_plate(open_plate(folder))
        assert list(map(str, project.catalog.fields())) == ["DMSO B02_s1", "Taxol B03_s1"]
