"""The segmenters that a recipe can name."""
