"""Plays every node's kubelet: sets the status of bound pods, and finishes their deletion."""

import queue
import threading
from contextlib import suppress
from dataclasses import dataclass, field

import urllib3

from kubelapse.base.times import FOREVER, SECOND, wall_clock
from tests.cluster import container_reports
from tests.cluster.admin import ApiError
from tests.cluster.containers import CRASH_LOOP, Container, Program, at_longest_back_off


@dataclass
class _Script:
    """What one pod does, from when it was given `failure`."""

    failure: object
    container: Container
    # What each container's status inherits from the scripts before, by the container's name.
    restarts: dict
    last_states: dict
    event_counts: dict = field(default_factory=dict)


class Kubelet:
    def __init__(self, admin):
        self._admin = admin
        self._pods = {}
        self._work = queue.Queue()
        self._failure, self._speed = lambda pod: None, 1
        # Only the working thread uses these two.
        self._scripts, self._next_changes = {}, {}

    def __enter__(self):
        self._end_watch = self._admin.watch("pods", None, self._note)
        threading.Thread(target=self._run, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._end_watch()
        self._work.put(None)

    def set_failure(self, failure=lambda pod: None, speed=1):
        """`failure(pod)` says what the pod does from now on.

        None                It works.
        A `Program`         It runs that, `speed` times as fast as under a real kubelet.
        "CrashLoopBackOff"  It keeps running out of memory, and has just begun its longest back-off.
        "Failed"            It ends for good.
        "Hung"              Its kubelet does nothing.
        Another text        Its containers wait, with that reason.
        A dict              It fails, and the dict replaces those parts of its status.
        """
        self._failure, self._speed = failure, speed
        for uid in list(self._pods):
            self._work.put(uid)

    def _note(self, event, pod):
        uid = pod["metadata"]["uid"]
        if event == "DELETED":
            self._pods.pop(uid, None)
        elif pod["spec"].get("nodeName"):
            self._pods[uid] = pod
        self._work.put(uid)

    def _run(self):
        while uid := self._next_pod():
            self._next_changes.pop(uid, None)
            if pod := self._pods.get(uid):
                # The pod can go, and so can the server.
                with suppress(ApiError, urllib3.exceptions.HTTPError):
                    self._tend(pod)
            else:
                self._scripts.pop(uid, None)

    def _next_pod(self):
        due = min(self._next_changes, key=self._next_changes.get, default=None)
        try:
            return self._work.get(timeout=due and max(self._next_changes[due] - wall_clock(), 0) / SECOND)
        except queue.Empty:
            return due

    def _tend(self, pod):
        metadata, failure = pod["metadata"], self._failure(pod)
        uid, where = metadata["uid"], ("pods", metadata["namespace"], metadata["name"])
        if failure == "Hung":
            return
        if metadata.get("deletionTimestamp"):
            self._admin.delete(*where, gracePeriodSeconds=0, preconditions={"uid": uid})
        elif pod["status"].get("phase") not in ("Failed", "Succeeded"):
            now = wall_clock()
            if uid not in self._scripts or self._scripts[uid].failure != failure:
                self._scripts[uid] = _new_script(pod, failure, now, self._speed)
            script = self._scripts[uid]
            if (next_change := script.container.next_change(now)) != FOREVER:
                self._next_changes[uid] = next_change
            # The message remembers what the status was made for.
            message = f"{failure} since {script.container.state_at(now).since}"
            if pod["status"].get("message") != message:
                self._admin.set_status(*where, **{"message": message} | _status(pod, script, now))
            for event in container_reports.events(script.container, pod, now):
                if script.event_counts.get(event["metadata"]["name"]) != event["count"]:
                    script.event_counts[event["metadata"]["name"]] = event["count"]
                    write_event(self._admin, event)


def write_event(admin, event):
    """Creates the event, or updates it if it exists."""
    name, namespace = event["metadata"]["name"], event["metadata"]["namespace"]
    event = event | {"metadata": {"name": name, "namespace": namespace}}
    try:
        admin.patch("events", namespace, name, event)
    except ApiError:
        admin.create("events", event)


def _new_script(pod, failure, now, speed):
    if failure == "CrashLoopBackOff":
        container = at_longest_back_off(CRASH_LOOP, now)
    else:
        container = Container(failure if isinstance(failure, Program) else Program(), now, speed)
    restarts, last_states = {}, {}
    for status in pod["status"].get("containerStatuses", ()):
        ended = status["state"] if "terminated" in status["state"] else status.get("lastState")
        is_restart = bool(ended) and "running" not in status["state"] and not _is_fixed(failure)
        restarts[status["name"]], last_states[status["name"]] = status["restartCount"] + is_restart, ended
    return _Script(failure, container, restarts, last_states)


def _is_fixed(failure):
    """Whether the pod stays in one failing state, which the model has no part in."""
    return isinstance(failure, str | dict) and failure != "CrashLoopBackOff"


def _status(pod, script, now):
    status, failure = container_reports.pod_status(script.container, pod, now), script.failure
    ready = status["conditions"][-1]
    for container in status["containerStatuses"]:
        container["restartCount"] += script.restarts.get(container["name"], 0)
        container["lastState"] = container["lastState"] or script.last_states.get(container["name"]) or {}
        if _is_fixed(failure):
            container |= {"ready": False, "state": _fixed_state(failure)}
            ready["status"] = "False"
    before = next((one for one in pod["status"].get("conditions", ()) if one["type"] == "Ready"), {})
    kept_time = before.get("status") == ready["status"] and before.get("lastTransitionTime")
    ready["lastTransitionTime"] = kept_time or container_reports.timestamp(now)
    status["startTime"] = pod["status"].get("startTime") or container_reports.timestamp(now)
    if failure == "Failed":
        status["phase"] = "Failed"
    return status | failure if isinstance(failure, dict) else status


def _fixed_state(failure):
    if failure == "Failed":
        return {"terminated": {"reason": "Error", "exitCode": 1}}
    return {"waiting": {"reason": "Custom" if isinstance(failure, dict) else failure}}
