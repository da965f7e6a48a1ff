"""Breaks and mends workloads on a stage, and runs a route over them."""

import threading

from kubelapse.base.times import MINUTE
from kubelapse.config.routes import Route
from kubelapse.notifications.notifier import Notifier
from kubelapse.store.conditions import read_conditions
from tests.stage import daemonset
from tests.world import DEPLOYMENTS, deployment, node, pod, run_to, watch_all

OPENING, CLOSING = "Critical: ns/web is down (0 of 3) in prod", "Closed: ns/web was down (0 of 3) in prod"
LATER = "Critical: ns/api is down (0 of 3) in prod"
SLACK_WEBHOOK, SLACK_BOT = "slack://T1/B2/C3/#good/#old", "slack://xoxb-1234-abcd/#good/#old"
FLEET = [node(f"n{number}") for number in range(40)]


def notify(stage, hook, name="all", **route):
    """Each call is a new process, as far as the store can tell."""
    made = Route.model_validate({"name": name, "url": f"{hook.url}/{name}"} | route)
    Notifier(stage.store, made, "https://kubelapse.example/", threading.Event(), stage.clock).run_once()
    return titles(hook.received, name)


def titles(messages, place):
    return [title for path, title, _ in messages if path == place]


def keep_notifying(stage, hook, minutes, **route):
    """Runs the route once a minute, until so many minutes after the start."""
    for minute in range((stage.clock() - stage.start) // MINUTE + 1, minutes + 1):
        notify(run_to(stage, minute), hook, **route)
    return titles(hook.received, "all")


def problems(stage):
    return " ".join(map(str, read_conditions(stage.store, stage.clock())))


def break_web(stage):
    return run_to(watch_all(stage, deployments=[deployment("web", 0)]), 11)


def mend_web(stage):
    return stage.change(deployment("web", 3), scope=DEPLOYMENTS)


def fail_pods(stage, count):
    """Of one DaemonSet on 40 nodes, the pods on the first so many."""
    pods = [pod("a", f"n{number}", "CrashLoopBackOff" if number < count else None) for number in range(40)]
    return watch_all(stage, daemonsets=[daemonset("a", 40 - count, 40)], nodes=FLEET, pods=pods)
