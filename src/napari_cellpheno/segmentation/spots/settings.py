"""The settings of spot detection, and what is estimated from the images."""

from napari_cellpheno.settings import Settings, setting

LEAST_SENSITIVITY, MOST_SENSITIVITY = 0.1, 3.0


class SpotSettings(Settings):
    """How spots are found.

    The fields are the keywords of `find_spots`, which describes them.

    Examples
    --------
    >>> SpotSettings.checked(size=4).sensitivity
    1.0
    """

    size: float | None = setting(
        None,
        "Spot size",
        "Width of a typical spot at half its height. Estimated from the images unless you give it.",
        unit="px",
        ge=1,
        le=100,
    )
    sensitivity: float = setting(
        1.0,
        "Spot sensitivity",
        "Raise it if faint spots are missed; lower it if noise or texture is counted.",
        ge=LEAST_SENSITIVITY,
        le=MOST_SENSITIVITY,
    )


class SpotCalibration(Settings):
    """The size of spots and their threshold, as `calibrate_spots` estimates them for a screen.

    Attributes
    ----------
    size, depth
        A typical spot's width at half its height: in pixels, and in planes along z.
    backgrounds, thresholds
        Ascending grey levels of the background, and how far a spot must rise above each.

    Examples
    --------
    >>> SpotCalibration(size=3.5, depth=2.4, backgrounds=[100], thresholds=[40]).thresholds
    (40.0,)
    """

    size: float
    depth: float
    backgrounds: tuple[float, ...]
    thresholds: tuple[float, ...]
