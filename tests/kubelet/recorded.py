"""Reads what the real kubelet wrote out of a recording. Times are ms from the recording's start."""

import json
from pathlib import Path

PATH = Path(__file__).with_name("recording.jsonl.xz")


def statuses(frames, workload):
    """(time, status) for each change of the workload's latest pod, once the kubelet has reported on it."""
    pods = _pods(frames, workload)
    return [
        (time, pod["status"])
        for time, pod in pods
        if pod["metadata"]["uid"] == pods[-1][1]["metadata"]["uid"] and "containerStatuses" in pod["status"]
    ]


def warnings(frames, workload):
    """(time, event) for each change of a Warning event about the workload's latest pod."""
    uid = _pods(frames, workload)[-1][1]["metadata"]["uid"]
    return [
        (time, event) for time, event in _watched(frames, "events") if event["involvedObject"]["uid"] == uid
    ]


def restart_counts(frames, workload):
    """(time, count) for each status of the workload's latest pod."""
    return [
        (time, status["containerStatuses"][0]["restartCount"]) for time, status in statuses(frames, workload)
    ]


def went_down(frames, workload):
    """When a pod of the workload was first unready or being deleted, after one had been Ready."""
    pods = _pods(frames, workload)
    first_ready = next(time for time, pod in pods if is_ready(pod["status"]))
    return next(
        time
        for time, pod in pods
        if time > first_ready and (not is_ready(pod["status"]) or "deletionTimestamp" in pod["metadata"])
    )


def was_ready(frames, workload, moment):
    return is_ready([pod for time, pod in _pods(frames, workload) if time <= moment][-1]["status"])


def is_ready(status):
    return ready_condition(status).get("status") == "True"


def ready_condition(status):
    return next((condition for condition in status.get("conditions", ()) if condition["type"] == "Ready"), {})


def _pods(frames, workload):
    return [
        (time, pod) for time, pod in _watched(frames, "pods") if pod["metadata"]["labels"]["app"] == workload
    ]


def _watched(frames, plural):
    return [
        (frame.time, json.loads(bytes(frame.body))["object"])
        for frame in frames
        if (frame.kind, frame.path) == ("event", f"/api/v1/{plural}")
    ]
