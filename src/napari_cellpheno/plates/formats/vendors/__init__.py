"""Microscope makers' own formats, each read by an optional library."""
