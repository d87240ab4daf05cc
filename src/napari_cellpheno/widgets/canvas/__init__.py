"""The napari layers that show a field, and the canvas's mouse and keys."""
