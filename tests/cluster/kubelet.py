"""Plays every node's kubelet: sets the status of bound pods, and finishes their deletion."""

import queue
import threading
from datetime import UTC, datetime

import urllib3

from tests.cluster.admin import ApiError


class Kubelet:
    def __init__(self, admin):
        self._admin = admin
        self._pods = {}
        self._work = queue.Queue()
        self._failure = lambda pod: None

    def __enter__(self):
        self._end_watch = self._admin.watch("pods", None, self._note)
        threading.Thread(target=self._run, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._end_watch()
        self._work.put(None)

    def set_failure(self, failure=lambda pod: None):
        """`failure(pod)` gives a container's waiting reason, "Failed", "Hung" to do nothing, or None.

        It can also give a dict, which replaces those parts of a failing pod's status.
        """
        self._failure = failure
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
        while uid := self._work.get():
            if pod := self._pods.get(uid):
                try:
                    self._tend(pod)
                except (ApiError, urllib3.exceptions.HTTPError):
                    # The pod went, or the server did.
                    continue

    def _tend(self, pod):
        metadata, failure = pod["metadata"], self._failure(pod)
        where = ("pods", metadata["namespace"], metadata["name"])
        if failure == "Hung":
            return
        if metadata.get("deletionTimestamp"):
            self._admin.delete(*where, gracePeriodSeconds=0, preconditions={"uid": metadata["uid"]})
        elif pod["status"].get("phase") != "Failed" and pod["status"].get("message") != str(failure):
            # The message remembers what the status was made for.
            is_custom = isinstance(failure, dict)
            status = _status(pod, "Custom" if is_custom else failure) | {"message": str(failure)}
            self._admin.set_status(*where, **status | (failure if is_custom else {}))


def _status(pod, failure):
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    state = {"running": None, "waiting": None, "terminated": None}
    if failure == "Failed":
        state["terminated"] = {"reason": "Error", "exitCode": 1}
    elif failure:
        state["waiting"] = {"reason": failure}
    else:
        state["running"] = {"startedAt": now}
    last = {"terminated": {"reason": "OOMKilled", "exitCode": 137}} if failure == "CrashLoopBackOff" else {}
    return {
        "phase": "Failed" if failure == "Failed" else "Running",
        "startTime": now,
        "conditions": [
            {"type": "PodScheduled", "status": "True"},
            {"type": "Ready", "status": str(not failure), "lastTransitionTime": now},
        ],
        "containerStatuses": [
            {
                "name": container["name"],
                "image": container["image"],
                "imageID": "",
                "ready": not failure,
                "restartCount": 0,
                "state": {key: value for key, value in state.items() if value},
                "lastState": last,
            }
            for container in pod["spec"]["containers"]
        ],
    }
