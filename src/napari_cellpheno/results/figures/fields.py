"""Figures of images: a field or a montage, with a legend and a scale bar."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.offsetbox import AnchoredOffsetbox, AuxTransformBox, TextArea, VPacker
from matplotlib.patches import Patch, Rectangle

from napari_cellpheno.results.figures.composites import DisplaySettings, Picture
from napari_cellpheno.results.figures.style import (
    GREY,
    TEXT_SIZE,
    FigureWithData,
    new_figure,
    shortened,
)

_KEY_COLUMNS = 3
_GAP = 3


def scale_bar(width: float, pixel_size_um: float | None) -> tuple[float, str]:
    """The length in pixels, and the caption, of a round bar of up to a fifth of an image's width.

    >>> scale_bar(1000, 0.65), scale_bar(1000, None)
    ((153.84615384615384, '100 µm'), (200.0, '200 px'))
    """
    size = pixel_size_um or 1
    longest = width * size / 5
    power = 10.0 ** math.floor(math.log10(longest))
    length = max(step * power for step in (0.5, 1, 2, 5) if step * power <= longest)
    return length / size, f"{length:g} {'µm' if pixel_size_um else 'px'}"


def field_figure(
    picture: Picture,
    display: Mapping[str, DisplaySettings],
    outlines: Mapping[str, str],
    pixel_size_um: float | None,
) -> FigureWithData:
    """A field with a scale bar, and a legend of its channels and of its outlines' colours."""
    figure, axes = _image_figure(picture, display, outlines, 6)
    _add_bar(axes, *scale_bar(picture.shape[1], pixel_size_um))
    return figure


def montage_figure(
    tiles: Mapping[tuple[int, int], tuple[str, Picture | None]],
    display: Mapping[str, DisplaySettings],
    pixel_size_um: float | None,
    shrunk_by: float | None,
) -> FigureWithData:
    """Captioned pictures by row and column. Without `shrunk_by` there is no scale bar."""
    sizes = [picture.shape[:2] for _, picture in tiles.values() if picture is not None]
    height, width = np.max(sizes or [(64, 64)], axis=0) + _GAP
    rows, columns = np.max(list(tiles), axis=0) + 1
    sheet = np.full((rows * height - _GAP, columns * width - _GAP, 3), 60, np.uint8)
    for (row, column), (_, picture) in tiles.items():
        if picture is not None:
            corner = sheet[row * height :, column * width :]
            corner[: picture.shape[0], : picture.shape[1]] = picture
    figure, axes = _image_figure(sheet, display, {}, 9)
    size = min(TEXT_SIZE, 100 / max(rows, columns))
    for (row, column), (caption, _) in tiles.items():
        x, y = (column + 0.03) * width, (row + 0.03) * height
        axes.text(x, y, shortened(caption), color="white", size=size, va="top")
    if shrunk_by:
        length, caption = scale_bar(min(columns, 4) * width * shrunk_by, pixel_size_um)
        _add_bar(axes, length / shrunk_by, caption)
    return figure


def _image_figure(
    picture: Picture,
    display: Mapping[str, DisplaySettings],
    outlines: Mapping[str, str],
    inches: float,
) -> tuple[FigureWithData, Axes]:
    """A picture whose longer side is of about that length, above its legend."""
    key = [
        Patch(
            facecolor=tuple(top / top.max()),
            edgecolor=GREY,
            lw=0.5,
            label=shortened(settings.name or name),
        )
        for name, settings in display.items()
        if (top := settings.colours[-1]).any()
    ]
    key += [Patch(fc="black", ec=c, lw=2, label=shortened(name)) for name, c in outlines.items()]
    height, width = inches * np.array(picture.shape[:2]) / max(picture.shape)
    figure, axes = new_figure(max(width, 6), height + 0.22 * math.ceil(len(key) / _KEY_COLUMNS))
    axes.imshow(picture, interpolation="none")
    axes.set_axis_off()
    if key:
        names = [str(each.get_label()) for each in key]
        style = {"ncols": _KEY_COLUMNS, "frameon": False, "fontsize": TEXT_SIZE}
        figure.legend(key, names, loc="outside lower center", **style)
    return figure, axes


def _add_bar(axes: Axes, length: float, caption: str) -> None:
    thickness = max(*axes.get_xlim(), *axes.get_ylim()) / 160
    line = AuxTransformBox(axes.transData)
    line.add_artist(Rectangle((0, 0), length, thickness, facecolor="white", linewidth=0))
    words = TextArea(caption, textprops={"color": "white", "size": TEXT_SIZE})
    both = VPacker(children=[line, words], align="center", pad=0, sep=3)
    bar = AnchoredOffsetbox("lower right", child=both)
    bar.patch.set(facecolor="black", alpha=0.5, linewidth=0)
    axes.add_artist(bar)
