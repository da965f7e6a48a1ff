"""How far each cluster's history went when it was read."""

from typing import NamedTuple


class Cluster(NamedTuple):
    name: str
    sealed: int
    is_recording: bool


class Snapshot(NamedTuple):
    now: int
    clusters: tuple[Cluster, ...]
