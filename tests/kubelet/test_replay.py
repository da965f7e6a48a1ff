"""What the real kubelet wrote, played through the real collectors and recorder on the test's clock."""

import pytest

from kubelapse.base.times import MINUTE, SECOND
from kubelapse.demo import recording
from kubelapse.demo.player import Player
from kubelapse.model.pipeline.observations import Changed, Deleted, Listed
from kubelapse.store.database import Store
from tests.kubelet import recorded
from tests.kubelet.expectations import Expectations, Run
from tests.kubelet.likeness import Likeness
from tests.kubelet.workloads import DURATION
from tests.product import Product
from tests.stage import START, Stage


@pytest.fixture(scope="module")
def frames():
    return recording.load(recorded.PATH)


@pytest.fixture(scope="module", params=["running", "cron"])
def run(request, frames, tmp_path_factory):
    product = Product(tmp_path_factory.mktemp(request.param), is_forked=True)
    is_cron = request.param == "cron"
    with Store(product.store, create=True) as store:
        (poll_from_cron if is_cron else watch)(Stage(store), frames)
    yield Run(product, frames, START, MINUTE if is_cron else None)
    product.close()


def observations_by_step(frames, step):
    """(time, what was observed since the step before) up to the end of the run."""
    player, waiting = Player(2 * MINUTE), frames[::-1]
    for time in range(0, DURATION + 1, step):
        observations = []
        while waiting and waiting[-1].time <= time:
            frame = waiting.pop()
            observations += player.play(frame, START + frame.time)
        yield time, observations


def watch(stage, frames):
    for time, observations in observations_by_step(frames, SECOND):
        stage.pipeline.process(observations, stage.at(time).clock())
    stage.stop()


def poll_from_cron(stage, frames):
    """Each poll is a new run, which sees only what exists at that moment."""
    listed = {}
    stage.stop()
    for time, observations in observations_by_step(frames, MINUTE):
        for observation in observations:
            match observation:
                case Listed(scope=scope, records=records):
                    listed[scope] = {record.uid: record for record in records}
                case Changed(scope=scope, record=record):
                    listed[scope][record.uid] = record
                case Deleted(scope=scope, uid=uid):
                    listed[scope].pop(uid, None)
        now = stage.at(time).clock()
        lists = [Listed(now, scope, list(records.values()), 2 * MINUTE) for scope, records in listed.items()]
        stage.restart().apply(*lists).at(time + SECOND // 2).stop()


class TestTheReplay(Expectations):
    pass


class TestTheModel(Likeness):
    pass
