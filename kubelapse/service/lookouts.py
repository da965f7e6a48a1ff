"""Where `kubelapse wait` looks: at a temporary recording of its own, or at a running kubelapse."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kubelapse.answers.questions import ReadinessQuestion
from kubelapse.answers.readiness import answer
from kubelapse.answers.remote import Remote
from kubelapse.answers.request import Request
from kubelapse.base.errors import KubelapseError
from kubelapse.base.times import parse_time
from kubelapse.config.load import settings_from_flags
from kubelapse.history.collecting import problems_in
from kubelapse.history.figures.targets import Targets
from kubelapse.history.workloads.release import Standing, Verdict
from kubelapse.kube.api import ClusterError
from kubelapse.kube.client import Client
from kubelapse.model.access import FULL_ACCESS
from kubelapse.recorder.recorder import Recorder
from kubelapse.service.waiting import unknown
from kubelapse.store.database import Store
from kubelapse.store.reader import Reader

_STOP_SECONDS = 3


class ServerLookout:
    def __init__(self, remote: Remote) -> None:
        self._remote = remote

    def look(self, question: ReadinessQuestion) -> Standing:
        found: Any = self._remote.printout(question).json
        # A server of a later release can have more keys.
        verdicts = [Verdict(*(verdict[key] for key in Verdict._fields)) for verdict in found["verdicts"]]
        return Standing(parse_time(found["recordedUntil"], 0), verdicts, found["notes"])

    def confirm(self, question: ReadinessQuestion, seen: Standing) -> Standing:
        return seen


class ClusterLookout:
    def __init__(self, store: Store, client: Client, namespaces: Sequence[str]) -> None:
        self._store, self._client, self._namespaces = store, client, namespaces

    def look(self, question: ReadinessQuestion) -> Standing:
        return _standing(self._store, question)

    def confirm(self, question: ReadinessQuestion, seen: Standing) -> Standing:
        """Lists everything afresh. A watch that has gone silent looks like a quiet one for 90 s."""
        try:
            # The first list must still count when the last is done.
            with _polled(self._client, self._namespaces, "5m", threading.Event()) as (store, _):
                fresh = _standing(store, question)
        except KubelapseError as error:
            return unknown(seen, error)
        restarts = {verdict.subject: verdict.restarts for verdict in seen.verdicts}
        return fresh._replace(
            verdicts=[
                verdict._replace(ready=False, detail="it has changed, or a pod has restarted")
                if verdict.ready and restarts.get(verdict.subject, -1) != verdict.restarts
                else verdict
                for verdict in fresh.verdicts
            ]
        )


@contextmanager
def watching(client: Client, namespaces: Sequence[str]) -> Iterator[ClusterLookout]:
    stop = threading.Event()
    with _polled(client, namespaces, "5s", stop) as (store, recorder):
        recording = threading.Thread(target=recorder.run, name="recorder", daemon=True)
        recording.start()
        try:
            yield ClusterLookout(store, client, namespaces)
        finally:
            stop.set()
            recording.join(_STOP_SECONDS)


@contextmanager
def _polled(
    client: Client, namespaces: Sequence[str], interval: str, stop: threading.Event
) -> Iterator[tuple[Store, Recorder]]:
    """A temporary store with one poll in it. Raises if the cluster cannot be reached."""
    with TemporaryDirectory(prefix="kubelapse-wait-") as folder:
        path = str(Path(folder) / "wait.db")
        settings = settings_from_flags(store=path, namespaces=list(namespaces), interval=interval)
        with Store(settings.store, create=True) as store:
            recorder = Recorder(store, client, settings, stop)
            try:
                recorder.run(once=True)
            except ClusterError:
                raise
            except KubelapseError:
                # Some other kind may have failed. The verdicts say what matters of that.
                pass
            yield store, recorder


def _standing(store: Store, question: ReadinessQuestion) -> Standing:
    reader = Reader(store, FULL_ACCESS)
    found = answer(Request(reader, question, None, Targets(())), question).answer
    if all(verdict.ready or verdict.restarts is not None for verdict in found.verdicts):
        return found
    # What kept a workload or its pods out of sight.
    return found._replace(notes=[*found.notes, *map(str, problems_in(reader))])
