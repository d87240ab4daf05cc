"""Make the tutorial's pictures by doing what it says, on the synthetic plate.

xvfb-run -a -s "-screen 0 1500x950x24" python -m scripts.screenshots
"""

import os
import tempfile
from pathlib import Path

from PIL import Image
from qtpy.QtTest import QTest

from napari_cellpheno.demo.plate import DemoFiles
from tests.widgets.user import User

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def photograph(user, name):
    path = IMAGES / f"{name}.png"
    QTest.qWait(500)  # figures are drawn shortly after they are asked for
    user.wait()
    user.photograph(path)
    with Image.open(path) as picture:
        picture.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(path, optimize=True)


def follow_tutorial(user):
    user.viewer.open_sample("napari-cellpheno", "demo")
    user.wait(lambda: user.session.project)
    user.press(user.plate.run_button)
    user.plate.navigator.heatmap.well_clicked.emit("B05")
    user.plate.hint.hide()  # it names a temporary folder
    photograph(user, "plate")

    user.go_to("Phenotypes").import_labels(DemoFiles(user.session.project.folder).labels)
    user.wait()
    user.press(user.phenotypes.classify_button)
    user.start_labelling()
    user.press(user.phenotypes.gallery_button)
    user.phenotypes.slider.setValue(60)
    user.viewer.reset_view()
    photograph(user, "labelling")

    explore = user.go_to("Explore")
    user.search(explore.plot.across, "nucleus size")
    user.search(explore.plot.up, "DNA brightness")
    user.key("p", on=explore.plot.split.box)
    user.draw(explore.plot.view, (0.02, 0.45), (0.4, 0.45), (0.4, 0.98), (0.02, 0.98))
    user.viewer.reset_view()
    photograph(user, "exploring")

    user.go_to("Gallery").parent().hide()
    results = user.go_to("Results")
    results.tabs.setCurrentWidget(results.doses)
    user.wait(lambda: results.outcome and results.settled)
    user.wait(lambda: results.doses.treatment.count())
    photograph(user, "results")


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["CELLPHENO_HOME"] = home
        follow_tutorial(window := User())
        window.close()
