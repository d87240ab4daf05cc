"""Cellpose as a segmenter, where the user has installed it."""
