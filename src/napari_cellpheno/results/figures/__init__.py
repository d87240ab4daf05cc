"""Plots and colour composites."""
