"""A segmenter that has been taught, and its file."""

import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_cellpheno.errors import CellphenoError
from napari_cellpheno.files import replacing
from napari_cellpheno.segmentation import filters2d
from napari_cellpheno.segmentation.filters2d import Image, LabelImage
from napari_cellpheno.segmentation.network.learning import WIDTHS, weight_shapes
from napari_cellpheno.segmentation.network.unet import UNet
from napari_cellpheno.segmentation.nuclei.segment import within_limits
from napari_cellpheno.segmentation.settings import NucleiSettings
from napari_cellpheno.segmentation.teaching.starts import STARTS
from napari_cellpheno.wording import counted

_FORMAT = 1
_LARGEST_BYTES = 64 << 20


class TeachingScores(NamedTuple):
    """How a segmenter did on outlines that it did not learn from, as F1 at an IoU of 0.5."""

    before: float
    after: float
    learnt: int
    """How many outlines it learnt from."""
    held_out: int
    """How many it was scored on."""

    def __str__(self) -> str:
        return (
            f"Learnt from {counted(self.learnt, 'outline')}. On {self.held_out:,} others, "
            f"agreement with yours (F1) was {self.before:.2f} before and is {self.after:.2f} after."
        )


class TaughtSegmenter:
    """A network that `train_segmenter` taught. Call it with an image to get a label image.

    Attributes
    ----------
    diameter : float
        The width of the objects that it learnt from, in pixels.
    scores : TeachingScores
        F1 `before` and `after` teaching, on `held_out` outlines that it did not learn from.

    Examples
    --------
    >>> segmenter = TaughtSegmenter.load("fibroblasts.npz")  # doctest: +SKIP
    >>> cells = segmenter(image)  # doctest: +SKIP
    """

    def __init__(
        self, start: str, weights: Mapping[str, Image], diameter: float, scores: TeachingScores
    ) -> None:
        self._start = start
        self._network = UNet(weights)
        self.diameter = diameter
        self.scores = scores

    def __call__(self, image: ArrayLike, **settings: Any) -> LabelImage:
        """Outline the objects in one field.

        Parameters
        ----------
        image
            A (y, x) or (y, x, RGB) image like those that it learnt from.
        **settings
            Those of `segment_nuclei`, except `polarity`, which it has learnt. Give a `diameter`
            only for images at another magnification.

        Returns
        -------
        numpy.ndarray
            An int32 label image numbered from 1.
        """
        chosen = NucleiSettings.checked(**settings)
        labels = STARTS[self._start].segment(
            self._network, filters2d.checked_image(image), chosen.diameter or self.diameter, chosen
        )
        return within_limits(labels, chosen, None)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """All that it consists of, as plain arrays."""
        facts = {"format": _FORMAT, "start": self._start, "diameter": self.diameter}
        facts |= self.scores._asdict()
        return self._network.weights | {name: np.array(fact) for name, fact in facts.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The segmenter that gave these arrays.

        Parameters
        ----------
        arrays
            From `to_arrays`.
        """
        if arrays["format"] > _FORMAT:
            raise ValueError("a newer napari-cellpheno saved it")
        start, diameter = str(arrays["start"]), float(arrays["diameter"])
        # Its own widths count, as the network that it started from may since have changed.
        widths = [len(arrays[f"down{level}.bias"]) for level in range(len(WIDTHS))]
        shapes = weight_shapes(widths)
        weights = {name: arrays[name].astype(np.float32) for name in shapes}
        fits = (w.shape == shapes[name] and np.isfinite(w).all() for name, w in weights.items())
        if not (all(fits) and start in STARTS and 0 < diameter < np.inf):
            raise ValueError("its weights are damaged")
        scores = TeachingScores(*(arrays[name].item() for name in TeachingScores._fields))
        return cls(start, weights, diameter, scores)

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write it to a file of plain arrays, with no pickle.

        Parameters
        ----------
        file
            An .npz file, which is replaced atomically.
        """
        with replacing(Path(file)) as partial, partial.open("wb") as opened:
            np.savez(opened, allow_pickle=False, **self.to_arrays())

    @classmethod
    def load(cls, file: str | os.PathLike[str]) -> Self:
        """Read a segmenter that `save` wrote.

        Parameters
        ----------
        file
            Its .npz file.

        Raises
        ------
        CellphenoError
            If the file is missing, damaged or something else.
        """
        try:
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > _LARGEST_BYTES:
                    raise ValueError("it unpacks to more than 64 MB")
            with np.load(file, allow_pickle=False) as arrays:
                return cls.from_arrays(arrays)
        except (OSError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
            raise CellphenoError(
                f"Cannot read a taught segmenter from {file} ({error}). Put back a copy of that "
                "file, or teach it again."
            ) from error
