"""A web page in one file, with no scripts and nothing to fetch. All text is escaped."""

import base64
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from napari_cellpheno.files import replacing
from napari_cellpheno.results.figures.style import rendered

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; background: white;
       max-width: 960px; margin: 2em auto; padding: 0 1.5em; overflow-wrap: anywhere }
h1 { font-size: 1.8em; margin-bottom: .3em }
h2 { margin-top: 1.8em; border-bottom: 1px solid #d8dde3; break-after: avoid }
h3 { margin-bottom: .3em; break-after: avoid }
nav a { margin-right: 1.2em; color: #1668a8; text-decoration: none; display: inline-block }
.warning { background: #fff4e5; border-left: 4px solid #e8762c; padding: .5em .9em }
.table { overflow-x: auto; margin: .8em 0 }
table { border-collapse: collapse; font-size: .9em; font-variant-numeric: tabular-nums }
th, td { padding: .25em .7em; text-align: left; border-bottom: 1px solid #e6e9ed;
         overflow-wrap: break-word }
th { border-bottom-color: #8a929c; vertical-align: bottom }
.number { text-align: right; white-space: nowrap }
.figures { display: flex; flex-wrap: wrap; gap: .8em 1.5em; align-items: flex-end }
figure { margin: 0; max-width: 100%; break-inside: avoid }
img { max-width: 100%; display: block }
figcaption { font-size: .9em; font-weight: 600; margin-bottom: .2em; contain: inline-size }
"""


class Page:
    """An HTML page. Add its parts in reading order, then `save`."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._sections: list[str] = []
        self._parts: list[str] = []

    def heading(self, text: str) -> None:
        """Start a section, which is listed at the top."""
        self._sections.append(text)
        self._parts.append(f'<h2 id="s{len(self._sections)}">{escape(text)}</h2>')

    def subheading(self, text: str) -> None:
        self._parts.append(f"<h3>{escape(text)}</h3>")

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def warning(self, text: str) -> None:
        self._parts.append(f'<p class="warning">{escape(text)}</p>')

    def table(self, table: pd.DataFrame, formats: Mapping[str, str] | None = None) -> None:
        """Add a table, without its index. `formats` gives columns a format such as ".1%"."""
        attributes = [
            ' class="number"' if pd.api.types.is_numeric_dtype(dtype) else ""
            for dtype in table.dtypes
        ]
        specs = [(formats or {}).get(name) for name in table.columns]

        def row(tag: str, texts: Iterable[str]) -> str:
            cells = (
                f"<{tag}{attribute}>{escape(text)}</{tag}>"
                for attribute, text in zip(attributes, texts, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        rows = (row("td", map(as_text, each, specs)) for each in table.itertuples(index=False))
        lines = "\n".join([row("th", map(str, table.columns)), *rows])
        self._parts.append(f'<div class="table"><table>{lines}</table></div>')

    def figures(self, captioned: Iterable[tuple[str, Figure | bytes]]) -> None:
        """Add figures, side by side where they fit. Bytes are a PNG."""
        shown = "\n".join(_figure(caption, figure) for caption, figure in captioned)
        self._parts.append(f'<div class="figures">{shown}</div>')

    def html(self) -> str:
        links = (f'<a href="#s{n}">{escape(text)}</a>' for n, text in enumerate(self._sections, 1))
        title = escape(self._title)
        lines = [
            '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title><style>{_STYLE}</style></head>",
            f"<body><h1>{title}</h1><nav>{''.join(links)}</nav>",
            *self._parts,
            "</body></html>\n",
        ]
        return "\n".join(lines)

    def save(self, path: Path) -> None:
        with replacing(path) as partial:
            partial.write_text(self.html(), encoding="utf-8", errors="replace")


def as_text(value: Any, spec: str | None = None) -> str:
    """A table's value for people to read."""
    if pd.isna(value):
        return "–"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return format(value, spec or ",")
    if isinstance(value, float | np.floating):
        return format(value, spec or (",.0f" if abs(float(value)) >= 999.5 else ".3g"))
    return str(value)


def _figure(caption: str, figure: Figure | bytes) -> str:
    """The HTML of a captioned figure, with the image embedded."""
    if isinstance(figure, Figure):
        media_type = "svg+xml"
        content = rendered(figure, "svg")
        width = f' width="{round(100 * figure.get_figwidth())}"'
    else:
        media_type = "png"
        content = figure
        width = ""
    source = f"data:image/{media_type};base64,{base64.b64encode(content).decode()}"
    return (
        f"<figure><figcaption>{escape(caption)}</figcaption>"
        f'<img alt="{escape(caption)}"{width} src="{source}"></figure>'
    )
