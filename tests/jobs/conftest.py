import pytest

from tests.explaining.conftest import Scene


@pytest.fixture
def scene(live, product):
    scene = Scene(live, product)
    scene.nodes(1)
    return scene
