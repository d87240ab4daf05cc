"""The labelled cells of a project or of a table, ready for a study."""

from pathlib import Path

import numpy as np
import pandas as pd

from napari_cellpheno import features, plates
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.tables.columns import column_key, find_roles
from napari_cellpheno.plates.tables.rows import as_text
from napari_cellpheno.project.models.training_set import TrainingSet
from napari_cellpheno.project.project import Project
from napari_cellpheno.study.cells import StudyCells

_WELL = ("plate", "well", "row", "column")
_FIELD = ("site", "field", "image_number")
_UNLABELLED = ("", "NA", "NaN", "nan", "<NA>", "#N/A")


def study_cells(source: Path) -> StudyCells:
    """From a project's folder, or a table's file."""
    if not source.is_dir():
        return table_cells(source)
    with Project.open(source) as project:
        return project_cells(project)[0]


def project_cells(project: Project) -> tuple[StudyCells, TrainingSet]:
    """The cells, and the examples that the index of a study's lists of cells points into."""
    examples = project.models.examples()
    fields = {field.id: field for field in project.catalog.labelled_fields()}
    rows = [
        (field.plate, field.well, field.name, place.x, place.y, place.z)
        for place in examples.places
        for field in [fields[place.field_id]]
    ]
    identities = pd.DataFrame(rows, columns=["plate", "well", "field", "x", "y", "z"])
    identities = identities.dropna(axis=1, how="all").round(1)
    y = np.array([phenotype.name for phenotype in examples.phenotypes], str)[examples.y]
    cells = StudyCells(
        project.folder.name, examples.X, y, examples.columns, identities, examples.wells,
        examples.fields,
    )  # fmt: skip
    return cells, examples


def table_cells(file: Path) -> StudyCells:
    """Rows with no phenotype are left out. Wells and fields are used if every row has them."""
    table = plates.read_table(file).rename(columns=str).reset_index(drop=True)
    label, notes = _label_column(file, table)
    names = _text(table[label])
    table = table[~names.isin(_UNLABELLED)]
    roles = {role: table.columns[at] for role, at in find_roles(list(table.columns)).items()}
    others = table.drop(columns=list({label, *roles.values()}))
    columns = [n for n in features.feature_columns(others) if _varies(others[n].astype(float))]
    if len(table) and not columns:
        raise CellphenoError(
            f"{file} has no column of numbers that differ between its labelled cells. "
            "Give a table with a row for each cell and a column for each feature."
        )
    if unused := [n for n in features.feature_columns(others.columns) if n not in set(columns)]:
        listed = ", ".join(unused[:8]) + (f" and {len(unused) - 8:,} more" * (len(unused) > 8))
        notes.append(f"Left out, as they are text, empty or constant: {listed}.")
    places = pd.DataFrame(
        {role: _text(table[roles[role]]) for role in (*_WELL, *_FIELD, "cell") if role in roles},
        table.index,
    )
    places = places.loc[:, (places != "").all()]
    has_wells = "well" in places or {"row", "column"} <= set(places)
    return StudyCells(
        file.name,
        table[columns].to_numpy(float, na_value=np.nan),
        names[table.index].to_numpy(str),
        tuple(columns),
        pd.DataFrame({"table_row": table.index + 1}, table.index).join(places),
        wells=_units(places, _WELL) if has_wells else None,
        fields=_units(places, _WELL + _FIELD) if set(_FIELD) & set(places) else None,
        notes=tuple(notes),
    )


def _label_column(file: Path, table: pd.DataFrame) -> tuple[str, list[str]]:
    """In our own export Phenotype is a model's guess, which another model finds easy to copy."""
    by_key = {column_key(name): name for name in table.columns}
    if "phenotype" not in by_key:
        raise CellphenoError(
            f"{file} has no column named Phenotype. Give that name to the column of labels."
        )
    if not any(name.startswith("Probability_") for name in table.columns):
        return by_key["phenotype"], []
    if "Label" in table and not _text(table["Label"]).isin(_UNLABELLED).all():
        return "Label", ["The Label column was used, as Phenotype holds a model's predictions."]
    caution = "Phenotype seems to hold a model's predictions: accuracy is only agreement with it."
    return by_key["phenotype"], [caution]


def _text(column: pd.Series) -> pd.Series:
    def text(value: object) -> str:
        return (
            value.decode(errors="replace") if isinstance(value, bytes) else as_text(value)
        ).strip()

    return column.astype(object).where(column.notna(), "").map(text).astype(str)


def _varies(column: pd.Series) -> bool:
    return bool(column[np.isfinite(column)].nunique() > 1)


def _units(places: pd.DataFrame, roles: tuple[str, ...]) -> np.ndarray:
    return places.groupby([role for role in roles if role in places]).ngroup().to_numpy()
