"""What the columns of people's tables mean, whatever they are called."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.tables.numbers import decimal_mark
from napari_cellpheno.plates.tables.rows import (
    HEAD_ROWS,
    PARQUET,
    SPREADSHEETS,
    Row,
    dialect,
)
from napari_cellpheno.plates.wells import as_well, well_at

MISSING = (
    *("", "na", "nan", "n/a", "null", "none"),
    # What a spreadsheet saves for a formula that failed, in English, German, French and Spanish
    *("#n/a", "#div/0!", "#num!", "#value!", "#nv", "#zahl!", "#wert!"),
    *("#nombre!", "#valeur!", "#n/d", "#¡div/0!", "#¡num!", "#¡valor!"),
)

# The first name of a role that a table has is the one used.
_SYNONYMS = {
    "plate": "plate platename plateid barcode platebarcode assayplatebarcode platenumber "
    "plateno platenr destinationplatebarcode destinationplatename destinationplate",
    "well": "well wells wellposition wellname wellid welllocation destinationwell",
    "row": "row wellrow rowname rownumber rowletter platerow rows",
    "column": "column col wellcolumn wellcol columnname colname columnnumber colnumber platecolumn "
    "platecol columns",
    "site": "site fov fieldid fieldindex fieldnumber sitenumber fld fieldofview",
    "time": "timepoint timepointid time t",
    "z": "planeid plane z zindex zplane locationz",
    "field": "field fieldname image imagename filename file imagefile imagefilename imagepath path",
    "x": "x locationx locationcenterx centerx centrex centroidx xcentroid posx positionx xpos "
    "xposition xpx xpixel xpixels xcoordinate centroid1 axis1",
    "y": "y locationy locationcentery centery centrey centroidy ycentroid posy positiony ypos "
    "yposition ypx ypixel ypixels ycoordinate centroid0 axis0",
    "phenotype": "label phenotype class classname classlabel labels phenotypes category "
    "annotation celltype",
    "image_number": "imagenumber",
    "cell": "cell objectnumber cellid cellnumber objectid numberobjectnumber",
}


def column_key(name: str) -> str:
    """One spelling for "Metadata_Well", "well" and " WELL "."""
    key = re.sub(r"[\W_]", "", name.casefold())
    return key.removeprefix("imagemetadata").removeprefix("metadata") or key


def find_roles(header: Sequence[str]) -> dict[str, int]:
    """The position of the column that plays each role."""
    keys = [column_key(name) for name in header]
    for axes in ("axis", "centroid"):  # napari and scikit-image count from z where there is one
        if f"{axes}2" in keys:
            named = {f"{axes}{number}": role for number, role in enumerate("zyx")}
            keys = [named.get(key, key) for key in keys]
    found = {
        role: next((keys.index(name) for name in names.split() if name in keys), None)
        for role, names in _SYNONYMS.items()
    }
    return {role: position for role, position in found.items() if position is not None}


def has_wells(roles: dict[str, int]) -> bool:
    """Whether the columns give wells, by name or by row and column."""
    return "well" in roles or {"row", "column"} <= roles.keys()


def integer_text(text: str) -> str:
    """The "3" of a cell that a spreadsheet or a script left as 3.0 or "3"."""
    return re.sub(r"(?<=\d)[.,]0+$", "", text.strip("\"'"))


@dataclass(frozen=True)
class TextTable:
    """A header, the roles of its columns, and the rows below it, which can be read once."""

    path: Path
    header: list[str]
    roles: dict[str, int]
    rows: Iterator[Row]

    def cell(self, row: Row, role: str) -> str:
        """A row's text in the column that plays a role, or ""."""
        return cell_at(row, self.roles.get(role))

    def where(self, row: Row) -> str:
        """The file and line of a row, for messages."""
        return f"{self.path}, line {row.line}"

    def well(self, row: Row) -> str:
        """The row's well, or "" if its cells for that are empty."""
        name = self.cell(row, "well")
        parts = integer_text(self.cell(row, "row")), integer_text(self.cell(row, "column"))
        well = as_well(name) or well_at(*parts)
        if not well and (name or any(parts)):
            raise CellphenoError(
                f"{self.where(row)}: {name or ' '.join(parts)!r} is not a well. "
                "Write a row and a column, such as B02."
            )
        return well


def cell_at(row: Row, position: int | None) -> str:
    """A row's text in a column; "" if the row is shorter or there is no such column."""
    return row.cells[position] if position is not None and position < len(row.cells) else ""


def lone_text(row: Row) -> str:
    """The text of a row that has only one, as a title does, even if merged across columns."""
    return row.cells[-1] if set(row.cells) <= {"", row.cells[-1]} else ""


def find_table(
    path: Path, rows: Iterable[Row], is_header: Callable[[list[str]], bool]
) -> TextTable | None:
    """The table under the first header that fits, below any titles."""
    remaining = iter(rows)
    for row in itertools.islice(remaining, HEAD_ROWS):
        if is_header(row.cells):
            return table_under(path, row, remaining)
    return None


def table_under(path: Path, header: Row, rows: Iterator[Row]) -> TextTable:
    """The table of the rows that follow a header."""
    return TextTable(path, header.cells, find_roles(header.cells), _body(path, header, rows))


def _body(path: Path, header: Row, rows: Iterator[Row]) -> Iterator[Row]:
    """The rows of data, without remarks and repeats of the header."""
    first = next(position for position, name in enumerate(header.cells) if name)
    for row in rows:
        text = lone_text(row) if any(row.cells[: first + 1]) else ""
        remark = (text.startswith("#") or " " in text) and not as_well(text)
        if remark or row.cells == header.cells:
            continue
        if len(row.cells) > len(header.cells) and path.suffix.lower() not in SPREADSHEETS:
            raise CellphenoError(
                f"{path}, line {row.line} has {len(row.cells)} cells under {len(header.cells)} "
                "headings. Name every column, and quote values that hold the separator."
            )
        yield row


def file_mark(path: Path, values: Iterable[str]) -> str:
    """The decimal mark that a file's values prove, or else ";" if that is its separator.

    See `plain_number` for the meaning of each mark.
    """
    mark = column_mark(path, values)
    if mark or path.suffix.lower() in SPREADSHEETS + PARQUET:
        return mark
    return ";" if dialect(path).separator == ";" else ""


def column_mark(path: Path, values: Iterable[str]) -> str:
    """The decimal mark that a column's values prove.

    In a spreadsheet, true numbers have points even if its texts have commas.
    """
    mark = decimal_mark(values)
    return ";" if mark == "," and path.suffix.lower() in SPREADSHEETS + PARQUET else mark
