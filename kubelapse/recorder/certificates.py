"""Adds each kubelet's waiting certificate requests to its node's record."""

from collections import defaultdict
from collections.abc import Iterator

from kubelapse.model.datasets import NODE_RESOURCE
from kubelapse.model.facts import CERTIFICATE_REQUESTS
from kubelapse.model.fields import to_json
from kubelapse.model.observations import Changed, Listed, Observation, Record
from kubelapse.recorder.ledger import Ledger
from kubelapse.recorder.sight import Sight


class Certificates:
    def __init__(self, ledger: Ledger, sight: Sight) -> None:
        self._ledger = ledger
        self._sight = sight
        self._held_back: list[Observation] = []
        # By node. None while requests cannot be read.
        self._texts: dict[str, str] | None = None

    def admit(self, observation: Observation) -> Iterator[Observation]:
        """Nodes wait until requests have answered, so that a start writes each node once and not twice."""
        scope = getattr(observation, "scope", None)
        if scope and scope.resource == NODE_RESOURCE:
            self._held_back.append(observation)
        else:
            yield observation
            about = scope or getattr(observation, "subject", None)
            if getattr(about, "resource", None) == CERTIFICATE_REQUESTS:
                self._refresh()
        if self._held_back and self._sight.has_answered(CERTIFICATE_REQUESTS):
            waiting, self._held_back = self._held_back, []
            yield from map(self._completed, waiting)

    def _completed(self, observation: Observation) -> Observation:
        match observation:
            case Listed():
                return observation._replace(records=[self._with_requests(one) for one in observation.records])
            case Changed():
                return observation._replace(record=self._with_requests(observation.record))
        return observation

    def _with_requests(self, node: Record) -> Record:
        text = None if self._texts is None else self._texts.get(node.name, "[]")
        return node._replace(values=node.values._replace(certificateRequests=text))

    def _refresh(self) -> None:
        waiting = defaultdict(set)
        for record in self._ledger.records[CERTIFICATE_REQUESTS].values():
            waiting[record.values.node].add((record.values.signer, record.values.state))
        texts = {
            node: to_json([{"signer": signer, "state": state} for signer, state in sorted(its)])
            for node, its in waiting.items()
        }
        before, self._texts = self._texts, texts if self._sight.is_sound(CERTIFICATE_REQUESTS) else None
        if before != self._texts and self._sight.interval(NODE_RESOURCE):
            for node in list(self._ledger.records[NODE_RESOURCE].values()):
                self._ledger.put(NODE_RESOURCE, self._with_requests(node))
