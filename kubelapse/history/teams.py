"""Works out what some entries under `access` amount to, from the namespaces' labels as they are now."""

import glob
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from kubelapse.base.labels import selects
from kubelapse.base.patterns import is_named, is_pattern
from kubelapse.base.times import FOREVER, MINUTE, SECOND
from kubelapse.config.access import Grant
from kubelapse.history.collecting import history_start
from kubelapse.model.access import Access, Share, access_to
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.model.datasets.namespace import NAMESPACES, NamespaceValues
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.rows import EVERYTHING, Row
from kubelapse.store.database import Store
from kubelapse.store.reader import Reader

_FRESH_SECONDS = 1
# The server cuts its times to the second.
_ROUNDING = 2 * SECOND
_CLOCK_SKEW = MINUTE
# After a gap, the kinds are not listed at the same moment.
_ALL_LISTED = MINUTE
_MOST_KEPT = 256

# One namespace's rows, oldest first.
Life = list[Row[NamespaceValues]]


class Teams:
    """One for each process. Threads share it without a lock: an entry is replaced whole."""

    def __init__(self, store: Store, namespaces: Sequence[str]) -> None:
        """`namespaces` is the server's own setting, which no entry can widen."""
        self._store, self._limit = store, tuple(namespaces)
        self._accesses: dict[tuple[Grant, ...], tuple[float, Access]] = {}
        # A seal, and the nodes that the share's pods had been on by then.
        self._nodes: dict[Share, tuple[int, frozenset[str]]] = {}

    def access_of(self, grants: tuple[Grant, ...]) -> Access:
        if any(not (grant.clusters or grant.namespaces or grant.namespace_selector) for grant in grants):
            return access_to(self._limit)
        for kept in (self._accesses, self._nodes):
            if len(kept) > _MOST_KEPT:
                kept.clear()
        expires, access = self._accesses.get(grants, (0, None))
        if not access or time.monotonic() >= expires:
            access = self._work_out(grants)
            self._accesses[grants] = time.monotonic() + _FRESH_SECONDS, access
        return access

    def _work_out(self, grants: Sequence[Grant]) -> Access:
        patterns = tuple({pattern for grant in grants for pattern in grant.clusters or ["*"]})
        clusters, shares = Reader(self._store, Access(patterns, ())).clusters, []
        for cluster in sorted(clusters):
            own = [grant for grant in grants if is_named(cluster, grant.clusters)]
            if self._limit or all(grant.namespaces or grant.namespace_selector for grant in own):
                shares.append(self._with_nodes(self._share(cluster, own)))
        names = (
            ["*"]
            if len(shares) < len(clusters)
            else sorted({name for share in shares for name in share.namespaces})
        )
        # By name, so that a cluster which is recorded a moment later is not had whole.
        return Access(tuple(map(glob.escape, sorted(clusters))), tuple(names), tuple(shares), is_team=True)

    def _share(self, cluster: str, grants: Sequence[Grant]) -> Share:
        reader = Reader(self._store, access_to(self._limit)._replace(clusters=(glob.escape(cluster),)))
        by_name = [grant.namespaces or ("*",) for grant in grants if not grant.namespace_selector]
        names = {
            name
            for name in reader.expand(tuple(pattern for patterns in by_name for pattern in patterns))
            if not is_pattern(name) and is_named(name, self._limit)
        }
        remade, emptied, began = {}, list[tuple[str, int]](), history_start(reader, EVERYTHING)
        for name, lives in _lives(reader).items() if len(by_name) < len(grants) else ():
            if name not in names and _is_selected(name, lives[-1], grants):
                names.add(name)
                remade[name] = max(_ends_of_others(name, lives, grants, began), default=0)
                others = (life for life in lives if not _is_selected(name, life, grants))
                emptied += ((name, life[-1].time + _ALL_LISTED) for life in others)
        return Share(
            cluster,
            tuple(sorted(names)),
            None,
            tuple(sorted(pair for pair in remade.items() if pair[1])),
            tuple(sorted(emptied)),
        )

    def _with_nodes(self, share: Share) -> Share:
        """A DaemonSet is judged on every node, also on those that it leaves out."""
        reader = Reader(self._store, Access((glob.escape(share.cluster),), share.namespaces, (share,)))
        if any(reader.workloads(source, 0) for source in reader.sources_of(DAEMONSETS)):
            return share
        since, nodes = self._nodes.get(share, (-FOREVER, frozenset[str]()))
        since, sealed = max(since, reader.horizon(PODS.name)), reader.clusters[share.cluster].sealed
        for source in reader.sources_of(PODS):
            rows = (
                *(() if nodes else reader.latest(source, sealed)),
                *reader.changes([source], since, sealed),
            )
            nodes |= {row.node for row in rows if row.node}
        self._nodes[share] = sealed, nodes
        return share._replace(nodes=tuple(sorted(nodes)))


def _lives(reader: Reader) -> dict[str, list[Life]]:
    """By name, each namespace that has had it. The one that exists comes last."""
    found = defaultdict(list)
    for source in reader.sources_of(NAMESPACES):
        for life in sorted(
            reader.histories(source, 0), key=lambda life: (bool(life[-1].values), life[0].time)
        ):
            found[life[0].workload.name].append(life)
    return found


def _is_selected(name: str, life: Life, grants: Sequence[Grant]) -> bool:
    """By its last labels."""
    return any(
        grant.namespace_selector
        and is_named(name, grant.namespaces)
        and selects(grant.namespace_selector, life[-1].labels)
        for grant in grants
    )


def _ends_of_others(name: str, lives: Sequence[Life], grants: Sequence[Grant], began: int) -> Iterator[int]:
    """The times before which the name was another team's, or may have been. The history `began` then."""

    def created(life: Life) -> int:
        return next((row.values.created for row in life if row.values and row.values.created), 0)

    # The cluster's clock can be ahead.
    if (first := min(created(lives[0]), lives[0][0].time) - _CLOCK_SKEW) > began:
        # An earlier one may have come and gone while namespaces could not be listed.
        yield first
    for earlier, later in pairwise(lives):
        if not _is_selected(name, earlier, grants):
            deleted, made = earlier[-1].time, created(later)
            # A deletion in a gap is dated at the gap's end, when the new workloads are first seen too.
            yield made if made and deleted > made + _ROUNDING else deleted
