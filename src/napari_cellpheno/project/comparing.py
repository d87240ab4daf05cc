"""The labelled cells of a project or of a table, ready for a study."""

from pathlib import Path

import numpy as np
import pandas as pd

from napari_cellpheno import features, plates
from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.importers.measurements import is_constant_within, measurements
from napari_cellpheno.plates.tables.columns import column_key, is_unlabelled
from napari_cellpheno.plates.tables.dataframe import role_columns, text_column
from napari_cellpheno.project.models.training_set import TrainingSet
from napari_cellpheno.project.project import Project
from napari_cellpheno.study.cells import StudyCells
from napari_cellpheno.wording import counted, first_few

_WELL = ("plate", "well", "row", "column")
_FIELD = ("site", "field", "image_number")


def study_cells(source: Path) -> StudyCells:
    """The labelled cells of a project or of a table, for `run_study`.

    Parameters
    ----------
    source : Path
        A project's folder, or a table with a row for each cell, a column for each feature and a
        Phenotype column.

    Returns
    -------
    StudyCells
        The features and phenotypes, with each cell's well and field where they are known.
    """
    if not source.is_dir():
        return table_cells(source)
    with Project.open(source) as project:
        return project_cells(project)[0]


def project_cells(project: Project) -> tuple[StudyCells, TrainingSet]:
    """A project's labelled cells, and the training set that a study's row numbers refer to."""
    examples = project.models.examples()
    fields = {field.id: field for field in project.catalog.labelled_fields()}
    rows = []
    for place in examples.places:
        field = fields[place.field_id]
        rows.append((field.plate, field.well, field.name, place.x, place.y, place.z))
    identities = pd.DataFrame(rows, columns=["plate", "well", "field", "x", "y", "z"])
    identities = identities.dropna(axis=1, how="all").round(1)
    y = np.array([phenotype.name for phenotype in examples.phenotypes], str)[examples.y]
    cells = StudyCells(
        project.folder.name,
        examples.X,
        y,
        examples.columns,
        identities,
        **examples.groupings,
    )
    return cells, examples


def table_cells(file: Path) -> StudyCells:
    """A table's labelled cells. Wells and fields are used where it has them."""
    read: list[str] = []
    table = plates.read_table(file, notes=read).rename(columns=str).reset_index(drop=True)
    label, notes = _label_column(file, table)
    notes += read
    names = text_column(table[label])
    roles = role_columns(table)
    metadata = pd.DataFrame(
        {
            role: text_column(table[roles[role]])
            for role in (*_WELL, *_FIELD, "time", "cell")
            if role in roles
        },
        table.index,
    )
    metadata = metadata.loc[:, (metadata != "").any()]
    others = table.drop(columns=list({label, *roles.values()}))
    positions = table[[roles[axis] for axis in "xy" if axis in roles]].select_dtypes("number")
    measured = measurements(file, others, _groupings(metadata), positions, notes)
    is_labelled = _is_labelled(names)
    if unlabelled := (~is_labelled).sum():
        notes.append(f"Left out {counted(unlabelled, 'row')} with no phenotype.")
    table, metadata = measured[is_labelled], metadata[is_labelled]
    columns = _telling_columns(table, names[is_labelled], notes)
    if len(table) and not columns:
        raise CellphenoError(
            f"{file} has no column of numbers that differ between its labelled cells. Give a "
            f"table with a row for each cell and a column for each feature. {' '.join(notes)}"
        )
    has_wells = "well" in metadata or {"row", "column"} <= set(metadata)
    return StudyCells(
        file.name,
        table[columns].to_numpy(float, na_value=np.nan),
        names[table.index].to_numpy(str),
        tuple(columns),
        pd.DataFrame({"table_row": table.index + 1}, table.index).join(metadata),
        wells=_group_numbers(metadata, _WELL) if has_wells else None,
        fields=_sites(metadata),
        notes=tuple(notes),
        plates=_group_numbers(metadata, ("plate",)),
        times=_group_numbers(metadata, ("time",) if "time" in metadata else _FIELD),
    )


def _is_labelled(names: pd.Series) -> pd.Series:
    return ~names.isin(list(filter(is_unlabelled, names.unique())))


def _groupings(metadata: pd.DataFrame) -> dict[str, np.ndarray]:
    """The wells and the images of a table's rows, as far as it tells them apart."""
    found = {"wells": _WELL, "images": (*_WELL, *_FIELD, "time")}
    numbers = {title: _group_numbers(metadata, roles) for title, roles in found.items()}
    whole = np.zeros(len(metadata), np.intp)
    return {title: whole if groups is None else groups for title, groups in numbers.items()}


def _telling_columns(table: pd.DataFrame, names: pd.Series, notes: list[str]) -> list[str]:
    """The features that differ between labelled cells, without merely repeating their labels."""
    phenotypes = pd.factorize(names)[0]
    learnable = features.feature_columns(table)
    varying = [name for name in learnable if _varies(table[name].astype(float))]
    values = (table[name].to_numpy(float, na_value=np.nan) for name in varying)
    copies = [n for n, v in zip(varying, values, strict=True) if is_constant_within(phenotypes, v)]
    if copies:
        notes.append(f"Not features, being constant within phenotypes: {first_few(copies, 8)}.")
    if unused := table.columns.difference(varying, sort=False).tolist():
        notes.append(f"Left out, as they are empty, constant or angles: {first_few(unused, 8)}.")
    return [name for name in varying if name not in copies]


def _sites(metadata: pd.DataFrame) -> np.ndarray | None:
    """A number for each row's site, which its time points share; None if that cannot be told."""
    role = next((role for role in _FIELD if role in metadata), None)
    if role is None:
        return None
    sites = _group_numbers(metadata, (*_WELL, role))
    has_times = "time" in metadata and metadata["time"].nunique() > 1
    if sites is not None and role != "site" and has_times:
        # Images that each have one time may be frames of one movie.
        return sites if metadata["time"].groupby(sites).nunique().max() > 1 else None
    return sites


def _label_column(file: Path, table: pd.DataFrame) -> tuple[str, list[str]]:
    """The name of the column of labels, and any notes on that choice.

    In an export of cells, Phenotype is a model's prediction, which another finds easy to copy.
    """
    by_key = {column_key(name): name for name in table.columns}
    if "phenotype" not in by_key:
        raise CellphenoError(
            f"{file} has no column named Phenotype. Give that name to the column of labels."
        )
    if not any(name.startswith("Probability_") for name in table.columns):
        return by_key["phenotype"], []
    if "Label" in table and _is_labelled(text_column(table["Label"])).any():
        return "Label", ["The Label column was used, as Phenotype holds a model's predictions."]
    caution = "Phenotype seems to hold a model's predictions: accuracy is only agreement with it."
    return by_key["phenotype"], [caution]


def _varies(column: pd.Series) -> bool:
    return bool(column[np.isfinite(column)].nunique() > 1)


def _group_numbers(metadata: pd.DataFrame, roles: tuple[str, ...]) -> np.ndarray | None:
    """A number for each row, equal where the columns of these roles agree; None with no column."""
    present = [role for role in roles if role in metadata]
    return metadata.groupby(present).ngroup().to_numpy() if present else None
