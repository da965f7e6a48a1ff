import pytest

from tests.explaining.conftest import Scene
from tests.waiting import wait_for


@pytest.fixture
def scene(live, product):
    scene = Scene(live, product)
    scene.nodes(2)
    return scene


def hear(running, words, times=1):
    """Until the command has printed the words that often. It must not end before."""

    def has_said():
        has_ended = running.process.poll() is not None
        found = running.log.count(words) >= times
        assert found or not has_ended, running.log
        return found

    wait_for(has_said, words)


def image_of(pod):
    return pod["spec"]["containers"][0]["image"]
