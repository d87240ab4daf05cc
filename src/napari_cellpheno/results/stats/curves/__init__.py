"""Readouts against dose, and against time."""
