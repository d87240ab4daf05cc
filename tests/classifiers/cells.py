"""Generated feature tables."""

import numpy as np


def blobs(sizes, features=10, gap=4.0, seed=0):
    """Unit Gaussians, class k lying `gap` along feature k, and labels "a", "b", ..."""
    codes = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(codes), features))
    X[np.arange(len(codes)), codes] += gap
    return X, np.array([chr(ord("a") + code) for code in codes])


def wells_without_phenotypes(wells=20, cells=25, seed=0):
    """Each well has a look of its own and one label, and the two are unrelated."""
    random = np.random.default_rng(seed)
    well = np.repeat(np.arange(wells), cells)
    X = 2 * random.normal(size=(wells, 60))[well] + random.normal(size=(len(well), 60))
    return X, well % 2, well
