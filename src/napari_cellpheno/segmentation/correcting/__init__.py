"""Correcting masks by hand: gestures, brush strokes and their undo."""
