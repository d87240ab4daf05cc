import gc

import pytest

from tests.widgets.user import User


@pytest.fixture
def new_user(qtbot):
    """Opens napari windows, and closes them after the test. qtbot fails it on errors in slots."""
    # napari collects garbage whenever a layer goes, which would scan all that earlier tests left.
    gc.collect()
    gc.freeze()
    users = []

    def open_window():
        users.append(User())
        return users[-1]

    yield open_window
    for each in users:
        each.close()


@pytest.fixture
def user(new_user):
    return new_user()
