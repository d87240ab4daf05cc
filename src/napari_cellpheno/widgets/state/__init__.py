"""The state of a napari window, apart from its layers and docks."""
