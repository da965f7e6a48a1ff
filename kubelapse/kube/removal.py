"""Finds out whether a resource that discovery left out is really gone.

A server that is starting answers discovery before it has loaded its custom resources.
"""

from enum import Enum, auto

from kubelapse.kube.api import Api, ClusterError, ConnectionProblem, Forbidden, NotFound
from kubelapse.kube.discovery import DEFINITIONS_PATH, discover_group


class Removal(Enum):
    # It is still there, or the server cannot say.
    UNCONFIRMED = auto()
    # A ready server does not serve it, but we may not look for its CustomResourceDefinition.
    LIKELY = auto()
    CERTAIN = auto()


def check_removal(api: Api, group: str, plural: str) -> Removal:
    try:
        # First, so that the answers which follow are those of a ready server.
        _check_ready(api)
        served = discover_group(api, group)
        if served.failed_groups or (group, plural) in served.resources:
            return Removal.UNCONFIRMED
        return _check_definition(api, f"{plural}.{group}")
    except ConnectionProblem:
        raise
    except ClusterError:
        return Removal.UNCONFIRMED


def _check_ready(api: Api) -> None:
    try:
        api.get("/readyz")
    except (Forbidden, NotFound):
        # Some gateways do not pass it on.
        return


def _check_definition(api: Api, name: str) -> Removal:
    try:
        api.get(f"{DEFINITIONS_PATH}/{name}")
    except NotFound:
        return Removal.CERTAIN
    except Forbidden:
        return Removal.LIKELY
    return Removal.UNCONFIRMED
