"""Nikon ND2 files, through nd2. Each stage position is an image."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

import nd2
import numpy as np

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.plates.formats.base import (
    COLOURS,
    SeriesHeader,
    Source,
    axis_ranges,
    channel_names,
    check_size,
    micrometres,
    unusable_axis,
)
from napari_cellpheno.plates.formats.caching import once_per_file
from napari_cellpheno.plates.formats.planes import (
    PixelArray,
    maximum_projection,
    planes_of,
    stacked,
)
from napari_cellpheno.plates.formats.positions import with_wells

_WITHIN_FRAME = "CYXS"


def read_header(path: Path) -> list[SeriesHeader]:
    """A header for each stage position."""
    return _headers(path)


def read_pixels(path: Path, source: Source, stack: bool) -> PixelArray:
    """One channel of a position, from the frames that hold it."""
    with nd2.ND2File(path) as file:
        sizes = dict(file.sizes)
        check_size(sizes["Y"], sizes["X"])
        axes = "".join(axis for axis in _WITHIN_FRAME if axis in sizes)
        shape = [sizes[axis] for axis in axes]
        taken = axis_ranges(axes, shape, dataclasses.replace(source, frame=0))
        numbers = _frame_numbers(sizes, source.series, source.frame)
        if max(numbers) >= file.attributes.sequenceCount:
            raise CellphenoError("its acquisition ended before this image was complete")

        def planes() -> Iterator[PixelArray]:
            for number in numbers:
                frame = file.read_frame(number)
                if "S" in axes:
                    frame = frame[..., ::-1]  # stored as blue, green, red
                # A frame is a view of the file, which is about to be closed.
                yield from map(np.array, planes_of(frame, axes, taken))

        return stacked(planes(), len(numbers)) if stack else maximum_projection(planes())


@once_per_file
def _headers(path: Path) -> list[SeriesHeader]:
    with nd2.ND2File(path) as file:
        sizes = dict(file.sizes)
        written = file.attributes.sequenceCount
        channels = file.metadata.channels or []
        loops = file.experiment
        width, height, _ = file.voxel_size()
    # An uncalibrated file gives 1 µm.
    calibrated = bool(channels and channels[0].volume.axesCalibrated[0])
    colour = "C" not in sizes and "S" in sizes
    names = channel_names([each.channel.name for each in channels], sizes.get("C", 1))
    steps = [loop.parameters.stepUm for loop in loops if loop.type == "ZStackLoop"]
    common = SeriesHeader(
        COLOURS if colour else names,
        colour=colour,
        planes=sizes.get("Z", 1),
        frames=sizes.get("T", 1),
        pixel_size_um=micrometres(width) if calibrated else None,
        pixel_height_um=micrometres(height) if calibrated else None,
        z_step_um=micrometres(abs(steps[0])) if steps else None,
        problem=unusable_axis(sizes, "PTZCYXS", {"U": "a custom loop"}),
    )
    points = [at for loop in loops if loop.type == "XYPosLoop" for at in loop.parameters.points]
    headers = []
    for position in range(sizes.get("P", 1)):
        frames = range(common.frames)
        late = [t for t in frames if max(_frame_numbers(sizes, position, t)) >= written]
        headers.append(
            dataclasses.replace(
                common,
                number=position,
                name=points[position].name or "" if position < len(points) else "",
                absent=frozenset(itertools.product(late, range(len(common.channels)))),
            )
        )
    return with_wells(headers)


def _frame_numbers(sizes: dict[str, int], position: int, time: int) -> list[int]:
    """The frames of one z-stack. They are numbered in the order of the experiment's loops."""
    numbers = [0]
    for axis, size in sizes.items():
        if axis not in _WITHIN_FRAME:
            steps = {"P": [position], "T": [time]}.get(axis, range(size))
            numbers = [number * size + step for number in numbers for step in steps]
    return numbers
