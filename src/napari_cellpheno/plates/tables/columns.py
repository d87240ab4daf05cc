"""What the columns of people's tables mean, whatever they are called."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.tables.numbers import decimal_mark, groups_with_points
from napari_cellpheno.plates.tables.rows import (
    HEAD_ROWS,
    PARQUET,
    SPREADSHEETS,
    Row,
    dialect,
)
from napari_cellpheno.plates.wells import as_well, well_at
from napari_cellpheno.wording import counted

MISSING = (
    *("", "na", "nan", "n/a", "null", "none", "<na>", "n.a."),
    # What a spreadsheet saves for a formula that failed, in English, German, French and Spanish
    *("#n/a", "#div/0!", "#num!", "#value!", "#nv", "#zahl!", "#wert!"),
    *("#nombre!", "#valeur!", "#n/d", "#¡div/0!", "#¡num!", "#¡valor!"),
    *("#ref!", "#name?", "#null!", "#spill!", "#calc!", "#bezug!"),
)

# The first name of a role that a table has is the one used.
_SYNONYMS = {
    "plate": "plate platename plateid barcode platebarcode assayplatebarcode platenumber "
    "plateno platenr destinationplatebarcode destinationplatename destinationplate "
    "destplatebarcode destplatename destplate assayplate assayplatename",
    "well": "well wells wellposition wellname wellid welllocation destinationwell destwell "
    "dispensedwell",
    "row": "row wellrow rowname rownumber rowletter platerow rows dispensedrow",
    "column": "column col wellcolumn wellcol columnname colname columnnumber colnumber platecolumn "
    "platecol columns dispensedcol",
    "site": "site fov fieldid fieldindex fieldnumber sitenumber fld fieldofview",
    "time": "timepoint timepointid time t timeindex timestep timeframe frame framenumber "
    "frameindex positiont hours hour day days minutes",
    "z": "planeid plane z zindex zplane locationz",
    "field": "field fieldname image imagename filename file imagefile imagefilename imagepath path",
    "x": "x locationx locationcenterx centerx centrex centroidx xcentroid posx positionx xpos "
    "xposition xpx xpixel xpixels xcoordinate centroid1 axis1 centeroftheobject0",
    "y": "y locationy locationcentery centery centrey centroidy ycentroid posy positiony ypos "
    "yposition ypx ypixel ypixels ycoordinate centroid0 axis0 centeroftheobject1",
    "phenotype": "label phenotype class classname classlabel labels phenotypes category "
    "annotation celltype",
    "whole": "whole wholefield wholewell",
    "image_number": "imagenumber",
    "cell": "cell objectnumber cellid cellnumber objectno labelimageoid objectid "
    "numberobjectnumber",
}
_TIME_WITH_UNIT = re.compile(
    r"(?:(?:elapsed)?time(?:point)?|elapsed)(?:in)?"
    r"(s|secs?|seconds|mins?|minutes|h|hrs?|hours|d|days)"
)
_SUMMARY = re.compile(r"(?:grand |sub)?totals?|sum|summe|gesamt|mean|average|median", re.IGNORECASE)


def column_key(name: str) -> str:
    """One spelling for "Metadata_Well", "well" and " WELL "."""
    key = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())
    return key.removeprefix("imagemetadata").removeprefix("metadata") or key


def _time_unit(heading: str) -> str:
    """The unit that a heading such as "Time (h)" or "Day" states, or ""."""
    key = column_key(heading)
    if match := _TIME_WITH_UNIT.fullmatch(key):
        return match[1]
    return key if key in ("hours", "hour", "day", "days", "minutes") else ""


def time_text(cell: str, heading: str) -> str:
    """A time as one word, with the unit of its heading if it has none: "24h", or "3"."""
    text = "" if is_missing(cell) else integer_text(cell).replace(" ", "")
    return text + _time_unit(heading) if re.fullmatch(r"[\d.,]+", text) else text


def find_roles(header: Sequence[str]) -> dict[str, int]:
    """The position of the column that plays each role."""
    keys = ["time" if _TIME_WITH_UNIT.fullmatch(key) else key for key in map(column_key, header)]
    for axes in ("axis", "centroid"):  # napari and scikit-image count from z where there is one
        if f"{axes}2" in keys:
            named = {f"{axes}{number}": role for number, role in enumerate("zyx")}
            keys = [named.get(key, key) for key in keys]
    found = {
        role: next((keys.index(name) for name in names.split() if name in keys), None)
        for role, names in _SYNONYMS.items()
    }
    return {role: position for role, position in found.items() if position is not None}


def filled_roles(header: Sequence[str], is_filled: Callable[[int], bool]) -> dict[str, int]:
    """`find_roles`, in which an empty column gives way to another that can play its role.

    An empty Label stays the column of labels: the Phenotype beside it may be a model's.
    """
    names = list(header)
    roles = found = find_roles(names)
    while empty := [p for role, p in found.items() if role != "phenotype" and not is_filled(p)]:
        names = ["" if position in empty else name for position, name in enumerate(names)]
        found = find_roles(names)
    return roles | found


def is_missing(text: str) -> bool:
    """Whether a cell is empty, or is how a program writes that it has no value."""
    return text.lower() in MISSING


def is_unlabelled(phenotype: str) -> bool:
    """`is_missing` for a phenotype, which may well be called None."""
    return is_missing(phenotype) and phenotype.lower() != "none"


def is_summary(text: str) -> bool:
    """Whether a cell is a word such as Total, which can mark a last row that is no data."""
    return _SUMMARY.fullmatch(text.rstrip(":")) is not None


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
    remarks: list[Row] = field(default_factory=list)
    """The lines of text and of totals that `rows` has passed over so far."""

    def whole(self) -> tuple["TextTable", list[Row]]:
        """The table with its `filled_roles`, and all of its rows."""
        rows = list(self.rows)
        roles = filled_roles(
            self.header, lambda position: not all(is_missing(cell_at(r, position)) for r in rows)
        )
        return replace(self, roles=roles), rows

    def unread(self, rows: Sequence[Row]) -> list[str]:
        """Notes on the remarks among these rows, and on their values that have no heading."""
        headless = [
            (row.line, text)
            for row in rows
            for position, text in enumerate(row.cells)
            if text and not (position < len(self.header) and self.header[position])
        ]
        remarks = [(row.line, next(filter(None, row.cells))) for row in self.remarks]
        return [
            *left_out(remarks, "line", "of remarks or totals"),
            *left_out(headless, "value", "under no heading"),
        ]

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


def left_out(found: Sequence[tuple[int, str]], noun: str, why: str) -> list[str]:
    """A note on texts that were not read, each given with its line; no note if there are none."""
    if not found:
        return []
    line, text = found[0]
    return [f"Left out {counted(len(found), noun)} {why}, such as {text!r} on line {line}."]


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
    remarks: list[Row] = []
    body = _body(path, header, rows, remarks)
    return TextTable(path, header.cells, find_roles(header.cells), body, remarks)


def _body(path: Path, header: Row, rows: Iterator[Row], remarks: list[Row]) -> Iterator[Row]:
    """The rows of data, without repeats of the header. Remarks and totals go to `remarks`."""
    first = next(position for position, name in enumerate(header.cells) if name)
    for row, following in itertools.pairwise(itertools.chain(rows, [None])):
        assert row is not None
        text = lone_text(row) if any(row.cells[: first + 1]) else ""
        is_remark = (text.startswith(("#", "```")) or " " in text) and not as_well(text)
        if row.cells == header.cells:
            continue
        if is_remark or (following is None and _is_total(header, row)):
            remarks.append(row)
            continue
        if len(row.cells) > len(header.cells) and path.suffix.lower() not in SPREADSHEETS:
            raise CellphenoError(
                f"{path}, line {row.line} has {len(row.cells)} cells under {len(header.cells)} "
                "headings. Name every column, and quote values that hold the separator."
            )
        yield row


def _is_total(header: Row, row: Row) -> bool:
    """Whether a row starts with a word such as Total, and has only numbers after that."""
    word, *rest = filter(None, row.cells)
    is_phenotype = find_roles(header.cells).get("phenotype") == row.cells.index(word)
    has_words = any(text[0].isalpha() for text in rest)
    return is_summary(word) and not has_words and not (is_phenotype and "total" not in word.lower())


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
    values = set(values)
    mark = decimal_mark(values)
    is_typed = path.suffix.lower() in SPREADSHEETS + PARQUET
    return ";" if mark == "," and is_typed and not groups_with_points(values) else mark
