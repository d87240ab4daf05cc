import pandas as pd
import pytest

from napari_cellpheno.features import feature_columns, measure_cells
from tests.features.tools import ALL


@pytest.mark.parametrize(
    ("mask", "channel"),
    [("Nuclei", "DNA"), ("Parent_cell", "Location_1"), ("Number", "Center_X"), ("Image", "a {b}")],
)
def test_only_places_are_left_out_whatever_the_names(mask, channel):
    table = measure_cells({channel: [[1]], "Label": [[1]]}, {mask: [[1]]}, families=ALL)
    places = ["Orientation", "Center_X", "Center_Y"]
    places += [f"BoundingBox{end}_{axis}" for end in ("Minimum", "Maximum") for axis in "XY"]
    left_out = set(table.columns) - set(feature_columns(table))
    assert left_out == {f"{mask}_AreaShape_{name}" for name in places}


def test_exports_and_other_programs_tables():
    features = ["Cells_Texture_Entropy_DNA_3_00_256", "Children_Spots_Count", "area", "SLF7.80"]
    others = [
        *("Metadata_Cell", "Metadata_Intensity_Setting", "Label", "Phenotype", "Confidence"),
        *("Probability_Texture_rough", "ImageNumber", "TableNumber", "Cells_ObjectNumber"),
        *("Cells_Number_Object_Number", "Cells_Parent_Nuclei", "Nuclei_Location_Center_X"),
        *("Location_MaxIntensity_X_DNA", "Neighbors_FirstClosestObjectNumber_5", "x", "Y"),
        *("RadialDistribution_ZernikePhase_DNA_1_1", "label", "centroid-0", "bbox-3", "Unnamed: 0"),
    ]
    assert feature_columns(others + features) == features


def test_text_is_left_out():
    table = pd.DataFrame({"gene": ["a"], "size": [2], "dose": pd.Categorical([1]), "lit": [True]})
    assert feature_columns(table) == ["size", "lit"]


def test_cellprofilers_own_table(real_data):
    real = pd.read_csv(real_data / "cellprofiler" / "ht29-csv" / "Nuclei.csv")
    kept = feature_columns(real)
    assert {name.split("_")[0] for name in kept} == {"AreaShape", "Intensity", "Children"}
    ours = measure_cells({"DNA": [[1]], "PH3": [[1]]}, {"O": [[1]]})
    theirs = {f"O_{name}" for name in kept if not name.startswith("Children")}
    assert theirs <= set(feature_columns(ours))
