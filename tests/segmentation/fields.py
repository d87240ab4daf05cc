"""Generated fields with known outlines, each hard in its own way."""

import numpy as np
from scipy import ndimage


def outlines(rng, diameter, count, side, *, elongation=1.4, lobes=0.03, colonies=0):
    """Nuclei that touch but barely overlap, scattered or packed into colonies."""
    truth = np.zeros((side, side), np.int32)
    centres = rng.uniform(0.2 * side, 0.8 * side, (max(colonies, 1), 2))
    placed = 0
    for attempt in range(60 * count):
        spread = diameter * (0.5 + attempt / count / 14)
        near = centres[attempt % len(centres)] + rng.normal(0, spread, 2)
        y, x = np.clip(near if colonies else rng.uniform(0, side, 2), 0, side - 1)
        if truth[int(y), int(x)]:
            continue
        box = tuple(
            slice(max(0, int(at - 1.5 * diameter)), min(side, int(at + 1.5 * diameter)))
            for at in (y, x)
        )
        rows, columns = np.ogrid[box]
        z = (columns - x + 1j * (rows - y)) * np.exp(1j * rng.uniform(0, np.pi))
        stretch = np.sqrt(rng.uniform(1, elongation**2) ** 0.5 * elongation**0.5)
        z = z.real / stretch + 1j * z.imag * stretch
        wobble = lobes * np.cos(rng.integers(3, 5) * np.angle(z) + rng.uniform(0, 6))
        shape = np.abs(z) < diameter / 2 * rng.lognormal(0, 0.1) * (1 + wobble)
        if (truth[box][shape] > 0).mean() < 0.03:
            placed += 1
            truth[box][shape & (truth[box] == 0)] = placed
            if placed == count:
                break
    return truth


def field(
    diameter=24, count=50, *, seed=0, noise=0.04, spread=1.6, foci=0, holes=0, glow=0, debris=0,
    blur=0.04, pallor=0, room=14, **shapes,
):  # fmt: skip
    """A uint16 DNA image and its nuclei. `spread` is the brightest nucleus over the dimmest."""
    rng = np.random.default_rng(seed)
    side = int(room * diameter)
    truth = outlines(rng, diameter, count, side, **shapes)

    def smooth(image, width):
        return ndimage.gaussian_filter(image.astype(np.float32), width * diameter)

    def spots(number, width):
        points = rng.random(truth.shape) < number / (np.pi / 4 * diameter**2)
        return smooth(points, width) * 2 * np.pi * (width * diameter) ** 2

    apart = truth * (ndimage.maximum_filter(truth, 2) == ndimage.minimum_filter(truth, 2))
    depth = ndimage.distance_transform_edt(apart) / (diameter / 2)
    grain = smooth(rng.normal(size=truth.shape), 0.05)
    image = (truth > 0) * (spread ** rng.uniform(-0.5, 0.5, truth.max() + 1))[truth]
    image *= (0.65 + 0.35 * np.sqrt(np.minimum(2 * depth, 1))) * (1 + 0.08 * grain / grain.std())
    image *= (1 + 1.2 * spots(foci, 0.04)) * np.exp(-1.2 * spots(holes, 0.08))
    image *= 1 - pallor * (depth > 0.55)
    image += glow * smooth(ndimage.distance_transform_edt(truth == 0) < 0.5 * diameter, 0.15)
    if debris:
        image += 2 * spots(0.1, 0.03)
        rows, columns = np.ogrid[:side, :side]
        image += debris * smooth(np.hypot(rows - side / 3, columns - side / 4) < diameter, 0.3)
    image = smooth(image, max(blur, 0.7 / diameter))
    image += noise * np.sqrt(1 + image) * rng.normal(size=truth.shape)
    return np.clip(2000 + 1000 * image, 0, 65535).astype(np.uint16), truth


HARD_FIELDS = {
    "small": {"diameter": 9},
    "large": {"diameter": 110, "count": 10, "room": 6},
    "bright foci": {"diameter": 60, "count": 16, "room": 8, "foci": 15, "blur": 0.015},
    "dark nucleoli": {"diameter": 44, "count": 20, "room": 9, "holes": 3, "blur": 0.02},
    "colonies": {"diameter": 16, "count": 100, "room": 24, "colonies": 3},
    "confluent": {"diameter": 18, "count": 150},
    "dim beside bright": {"spread": 16, "noise": 0.015},
    "spheroid": {"diameter": 14, "count": 150, "room": 30, "colonies": 1, "glow": 0.7},
    "noisy": {"noise": 0.45},
    "debris": {"debris": 8},
    "elongated": {"elongation": 2.6, "count": 35},
    "lobed": {"lobes": 0.2, "count": 30},
    "cytoplasmic glow": {"glow": 0.5, "count": 35},
    "blurred": {"blur": 0.12},
    "pale centres": {"diameter": 36, "pallor": 0.7, "elongation": 1.1, "spread": 1.1},
}


def packed(diameter, across, *, fill=0.95, noise=0.03):
    """`across` × `across` round nuclei in a honeycomb that leaves almost no background."""
    pitch = round(diameter / fill)
    rows, columns = np.ogrid[:pitch, :pitch]
    disc = np.hypot(rows - (pitch - 1) / 2, columns - (pitch - 1) / 2) < diameter / 2
    row = np.tile(disc, across + 1)
    pair = np.vstack([row[:, : across * pitch], row[:, pitch // 2 :][:, : across * pitch]])
    image = ndimage.gaussian_filter(np.tile(pair, (across // 2, 1)).astype(np.float32), 1)
    return image + noise * np.random.default_rng(0).standard_normal(image.shape, np.float32)


def blank_fields():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(400, 500))
    rows, columns = np.ogrid[-1:1:400j, -1:1:500j]
    vignette = 1 - 0.25 * (rows**2 + columns**2)
    return {
        "zeros": np.zeros((64, 64), np.uint16),
        "saturated": np.full((64, 64), 255, np.uint8),
        "not a number": np.full((64, 64), np.nan),
        "one pixel": np.ones((1, 1)),
        "one row": noise[:1],
        "small crop": noise[:40, :40],
        "gaussian": noise,
        "uniform": rng.integers(0, 256, noise.shape, np.uint8),
        "few photons": rng.poisson(0.2, noise.shape),
        "clipped": np.clip(3 * noise - 4, 0, None).astype(np.uint8),
        "smeared": ndimage.gaussian_filter(noise, 1),
        "enlarged": ndimage.zoom(noise[:200, :200], 2, order=1),
        "vignetted": rng.poisson(2000 * vignette),
        "vignette alone": (200 * vignette).astype(np.uint8),
        "ramp": rows + columns,
        "hot pixels": 100 + 2 * noise + 4000 * (rng.random(noise.shape) < 1e-3),
        "stripes": noise + 0.5 * rng.normal(size=(400, 1)),
        "rgb": rng.normal(200, 3, (200, 200, 3)).astype(np.uint8),
    }


def with_beads(seed, side=240):
    """A uint16 image, its nuclei, and (x, y) of the bright beads among them."""
    rng = np.random.default_rng(seed)
    image, truth, beads = np.zeros((side, side)), np.zeros((side, side), np.int32), []
    rows, columns = np.ogrid[:side, :side]
    for place, (row, column) in enumerate(np.ndindex(side // 40, side // 40)):
        y, x = 40 * np.array([row, column]) + 20 + rng.integers(-5, 6, 2)
        away = np.hypot(rows - y, columns - x)
        if (row + column) % 3 == 0:
            image[away < 7] = 3
            beads.append((x, y))
        else:
            image[away < 9], truth[away < 9] = rng.uniform(0.8, 1.2), place
    image = ndimage.gaussian_filter(image, 1) + rng.normal(0, 0.04, image.shape)
    return (500 + 1000 * image).astype(np.uint16), truth, beads


def phase_contrast(seed=0, diameter=28, count=25):
    """A uint8 image of dark, grainy cells in bright halos, and their outlines."""
    rng = np.random.default_rng(seed)
    truth = outlines(rng, diameter, count, 10 * diameter, elongation=2, lobes=0.15)
    inside = truth * (ndimage.maximum_filter(truth, 2) == ndimage.minimum_filter(truth, 2)) > 0
    mass = ndimage.gaussian_filter(inside * rng.lognormal(0, 0.4, truth.shape), diameter / 30)
    image = 120 - 70 * (mass - 0.9 * ndimage.gaussian_filter(mass, diameter / 8))
    return rng.normal(image, 1.5).astype(np.uint8), truth
