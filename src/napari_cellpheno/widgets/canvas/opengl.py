"""Keeping the removal of a layer from crashing OpenGL."""

import napari
from qtpy.QtOpenGLWidgets import QOpenGLWidget


def make_canvas_current(viewer: napari.Viewer) -> None:
    """Send the next OpenGL commands to the viewer's canvas.

    napari deletes a removed layer's buffers in whichever context is current. If that is the
    window's own, the canvas keeps them bound, and can crash on a new layer that gets their numbers.
    """
    centre = viewer.window.main_menu.window().centralWidget()
    if canvas := centre.findChild(QOpenGLWidget):
        canvas.makeCurrent()
