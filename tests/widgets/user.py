"""A user at a real napari window: mouse and key events in, pixels out."""

import time

import napari
import numpy as np
from qtpy.QtCore import QEvent, QPoint, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QDialogButtonBox, QMenu

from napari_cellpheno.widgets.canvas.layers import OUTLINES
from napari_cellpheno.widgets.window import show_dock, show_docks

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
PLAIN, CONTROL = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ControlModifier
SHIFT = Qt.KeyboardModifier.ShiftModifier


class User:
    def __init__(self):
        self.viewer = napari.Viewer()
        self.viewer.window.resize(1440, 900)
        self.bench = show_docks(self.viewer)
        self.session, self.learning = self.bench.session, self.bench.learning
        self.phenotypes = show_dock(self.viewer, "Phenotypes")
        self.plate = show_dock(self.viewer, "Plate")
        self.window = self.plate.window()
        self.canvas = self.viewer.window._qt_viewer.canvas.native
        self.window.activateWindow()
        self.wait()

    def wait(self, until=lambda: True):
        """Until every background job has ended."""
        self.process_until(lambda: not self.session.busy and until())

    def process_until(self, condition):
        deadline = time.monotonic() + 240  # only guards against a hang
        QApplication.processEvents()
        while not condition():
            assert time.monotonic() < deadline, self.message
            time.sleep(0.001)
            QApplication.processEvents()

    def close(self):
        if self.viewer:
            self.viewer.close()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            QApplication.processEvents()
            self.viewer = None

    @property
    def message(self):
        return self.plate.status.message.text()

    def go_to(self, name):
        dock = show_dock(self.viewer, name)
        self.wait()
        return dock

    def open(self, path):
        self.plate.open(path)
        self.wait()

    def press(self, button):
        assert button.isVisible()
        assert button.isEnabled()
        QTest.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))
        self.wait()

    def choose(self, fill, title):
        """Trigger the entry that starts with `title` in the menu that `fill` fills."""
        menu = QMenu()
        fill(menu)
        entries = [e for each in (menu, *menu.findChildren(QMenu)) for e in each.actions()]
        next(entry for entry in entries if entry.text().startswith(title)).trigger()
        self.wait()

    def accept(self, dialog):
        self.press(dialog.buttons.button(QDialogButtonBox.StandardButton.Ok))
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def add_phenotypes(self, *names):
        box = self.go_to("Phenotypes").name
        for name in names:
            QTest.keyClicks(box, name)
            QTest.keyClick(box, Qt.Key.Key_Return)
        self.wait()

    def start_labelling(self):
        self.press(self.go_to("Phenotypes").mode_button)
        assert self.session.labelling

    def key(self, key, modifier=PLAIN, on=None):
        QTest.keyClick(on or self.canvas, key, modifier)
        self.wait()

    def search(self, picker, words):
        """Type in a box of features, and take the first that is found."""
        picker.box.selectAll()
        QTest.keyClicks(picker.box, words)
        self.key(Qt.Key.Key_Return, on=picker.box)

    def draw(self, plot_view, *fractions, wait=True):
        """Drag through points of a plot, given in fractions of its axes."""
        first, *rest = (plot_view.point(*at).toPoint() for at in fractions)
        QTest.mousePress(plot_view, LEFT, pos=first)
        for point in rest:
            QTest.mouseMove(plot_view, point)
        QTest.mouseRelease(plot_view, LEFT, pos=rest[-1])
        if wait:
            self.wait()

    def move_onto(self, widget):
        """Through the window, as a real mouse comes, so that Qt's own routing takes part."""
        for step in (0, 9):
            at = widget.mapTo(self.window, widget.rect().center() + QPoint(step, step))
            QTest.mouseMove(self.window.windowHandle(), at)
            QTest.qWait(50)

    def type(self, key):
        """A key for whichever widget has the focus."""
        QTest.keyClick(self.window.windowHandle(), key)
        self.wait()

    def point(self, x, y):
        """Where a pixel of the field is on the canvas."""
        camera = self.viewer.scene.camera
        layer = self.bench.canvas.layers[OUTLINES]
        world = np.array(layer.data_to_world((0, y, x)[-layer.ndim :])[-2:])
        down, across = (world - camera.center[-2:]) * camera.zoom
        return QPoint(
            round(self.canvas.width() / 2 + across), round(self.canvas.height() / 2 + down)
        )

    def mouse(self, kind, at, button, held, modifier=PLAIN):
        here = QPointF(at)
        event = QMouseEvent(kind, here, self.canvas.mapToGlobal(here), button, held, modifier)
        QApplication.sendEvent(self.canvas, event)

    def hover(self, x, y):
        self.mouse(QEvent.Type.MouseMove, self.point(x, y), _NONE, _NONE)
        QTest.qWait(50)
        self.process_until(lambda: not self.session.canvas_busy)

    def drag(self, x, y, by=(0, 0), button=LEFT, wait=True):
        start = self.point(x, y)
        end = start + QPoint(*by)
        self.mouse(QEvent.Type.MouseButtonPress, start, button, button)
        if any(by):
            self.mouse(QEvent.Type.MouseMove, end, _NONE, button)
            QTest.qWait(50)
        self.mouse(QEvent.Type.MouseButtonRelease, end, button, _NONE)
        if wait:
            self.wait()

    def trace(self, points, modifier=PLAIN):
        """A drag through pixels of the field, with a key held."""
        first, *others = (self.point(*point) for point in points)
        self.mouse(QEvent.Type.MouseButtonPress, first, LEFT, LEFT, modifier)
        for at in others:
            self.mouse(QEvent.Type.MouseMove, at, _NONE, LEFT, modifier)
            QTest.qWait(20)  # napari drops moves that come faster
        self.mouse(QEvent.Type.MouseButtonRelease, [first, *others][-1], LEFT, _NONE, modifier)
        self.wait()

    def click(self, x, y, button=LEFT):
        self.drag(x, y, button=button)

    def pixels(self):
        return self.viewer.screenshot(flash=False)[..., :3].astype(int)

    def photograph(self, path):
        QTest.qWait(200)
        self.window.grab().save(str(path))


_NONE = Qt.MouseButton.NoButton
