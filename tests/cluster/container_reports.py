"""A modelled container's states and warnings, in the words that a kubelet sends to the API server.

`pod` is a pod's JSON. All of its containers behave alike.
"""

from kubelapse.base.times import MINUTE, SECOND, to_datetime
from tests.cluster.containers import Ending


def timestamp(time):
    return f"{to_datetime(time):%Y-%m-%dT%H:%M:%SZ}"


def pod_status(container, pod, time):
    state = container.state_at(time)
    ready = {
        "type": "Ready",
        "status": str(state.is_ready),
        "lastTransitionTime": timestamp(state.ready_since),
    }
    return {
        "phase": "Running" if state.run or state.last_run else "Pending",
        "startTime": timestamp(container.began),
        "conditions": [
            {"type": "PodScheduled", "status": "True"},
            ready if state.is_ready else ready | {"reason": "ContainersNotReady"},
        ],
        "containerStatuses": [
            {
                "name": spec["name"],
                "image": spec["image"],
                "imageID": "",
                "ready": state.is_ready,
                "restartCount": state.restarts,
                "state": _state(container.program, state, pod, spec),
                "lastState": _last_state(container.program, state, spec),
            }
            for spec in pod["spec"]["containers"]
        ],
    }


def events(container, pod, time):
    """The pod's Warning events as they stand at `time`. Each keeps its name and uid as its count rises."""
    return [_event(warning, pod) for warning in container.warnings_at(time)]


def _state(program, state, pod, spec):
    if state.name == "running":
        return {"running": {"startedAt": timestamp(state.run.started)}}
    if state.name == "terminated":
        return _terminated(program, state.run, spec)
    minutes, seconds = divmod(state.back_off // SECOND, MINUTE // SECOND)
    back_off = f"{minutes}m{seconds}s" if minutes else f"{seconds}s"
    messages = {
        "CrashLoopBackOff": f"back-off {back_off} restarting failed container={spec['name']} "
        f"pod={_named(pod)}",
        "RunContainerError": _start_failure(spec),
        "ErrImagePull": _pull_failure(spec),
        "ImagePullBackOff": f'Back-off pulling image "{spec["image"]}": ErrImagePull: {_pull_failure(spec)}',
    }
    return {"waiting": {"reason": state.name, "message": messages[state.name]}}


def _last_state(program, state, spec):
    """A kubelet now and then cleans up the dead container as the next one starts, and so forgets its exit."""
    is_forgotten = state.name == "running" and state.restarts % 7 == 0
    return _terminated(program, state.last_run, spec) if state.last_run and not is_forgotten else {}


def _terminated(program, run, spec):
    how = {
        Ending.EXIT: {"reason": "Error" if program.exit_code else "Completed", "exitCode": program.exit_code},
        Ending.OUT_OF_MEMORY: {"reason": "OOMKilled", "exitCode": 137},
        # Nothing but the events tells this from any other kill.
        Ending.LIVENESS_KILL: {"reason": "Error", "exitCode": 137},
        Ending.NO_COMMAND: {
            "reason": "StartError",
            "exitCode": 128,
            "message": _start_failure(spec),
            "startedAt": timestamp(0),
        },
    }[program.ending]
    return {"terminated": {"startedAt": timestamp(run.started), "finishedAt": timestamp(run.finished)} | how}


def _event(warning, pod):
    metadata, spec = pod["metadata"], pod["spec"]["containers"][0]
    refused = "probe failed: dial tcp 127.0.0.1:8080: connect: connection refused"
    reason, message = {
        "CrashLoopBackOff": (
            "BackOff",
            f"Back-off restarting failed container {spec['name']} in pod {_named(pod)}",
        ),
        "readiness": ("Unhealthy", f"Readiness {refused}"),
        "liveness": ("Unhealthy", f"Liveness {refused}"),
        "RunContainerError": ("Failed", f"Error: {_start_failure(spec)}"),
        "ErrImagePull": ("Failed", f'Failed to pull image "{spec["image"]}": {_pull_failure(spec)}'),
        "ImagePullBackOff": ("Failed", "Error: ImagePullBackOff"),
    }[warning.kind]
    suffix = f"{warning.kind.lower()}-{warning.first_time}"
    return {
        "metadata": {
            "name": f"{metadata['name']}.{suffix}",
            "namespace": metadata["namespace"],
            "uid": f"{metadata['uid']}-{suffix}",
        },
        "involvedObject": {key: metadata[key] for key in ("name", "namespace", "uid")}
        | {"kind": "Pod", "fieldPath": f"spec.containers{{{spec['name']}}}"},
        "type": "Warning",
        "reason": reason,
        "message": message,
        "count": warning.count,
        "firstTimestamp": timestamp(warning.first_time),
        "lastTimestamp": timestamp(warning.time),
    }


def _named(pod):
    return "{name}_{namespace}({uid})".format_map(pod["metadata"])


def _start_failure(spec):
    command = spec.get("command", ["/app"])[0]
    return (
        "failed to create containerd task: failed to create shim task: OCI runtime create failed: "
        f'runc create failed: unable to start container process: exec: "{command}": '
        f"stat {command}: no such file or directory: unknown"
    )


def _pull_failure(spec):
    image = spec["image"]
    return (
        f'failed to pull and unpack image "{image}": '
        f'failed to resolve reference "{image}": {image}: not found'
    )
