import pytest

from tests.trial import Trial


@pytest.fixture
def trial(bare, product):
    trial = Trial(bare, product)
    yield trial
    trial.stop()
