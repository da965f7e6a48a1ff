"""One file for each type of incident. The settings and the table in the docs come from this list."""

from kubelapse.incidents.rules import (
    autoscaler_held,
    autoscaler_unable,
    collection_down,
    controller_down,
    coverage_dropped,
    job_failed,
    job_late,
    misscheduled,
    node_unhealthy,
    nodes_lacking,
    replicas_short,
    restarting,
    stale_status,
    stuck_drain,
    stuck_rollout,
    workloads_gone,
    writers_fighting,
)

RULES = (
    controller_down.RULE,
    workloads_gone.RULE,
    coverage_dropped.RULE,
    nodes_lacking.RULE,
    replicas_short.RULE,
    stuck_rollout.RULE,
    restarting.RULE,
    job_failed.RULE,
    job_late.RULE,
    node_unhealthy.RULE,
    autoscaler_held.RULE,
    autoscaler_unable.RULE,
    stuck_drain.RULE,
    writers_fighting.RULE,
    misscheduled.RULE,
    stale_status.RULE,
    collection_down.RULE,
)
RULES_BY_TYPE = {rule.type: rule for rule in RULES}
