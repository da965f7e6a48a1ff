"""Folds the incidents that keep coming back."""

from collections import defaultdict
from collections.abc import Iterable

from kubelapse.history.incidents.incident import Incident
from kubelapse.incidents.wording import cause_in_brief


def recurrences(incidents: Iterable[Incident]) -> list[list[Incident]]:
    """Those with one kind of cause and the same workloads, or else nodes. The order is kept."""
    alike = defaultdict(list)
    for incident in incidents:
        values = incident.values
        members = values.workloadRefs if values.has_workloads else values.nodes
        alike[incident.cluster, values.type, cause_in_brief(values), members].append(incident)
    return list(alike.values())
