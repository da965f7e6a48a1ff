"""A day of DaemonSets that change ten times each, beside Prometheus holding the same fields."""

import random
import subprocess
import uuid
from bisect import bisect_right
from collections import defaultdict

from msgspec.structs import replace
from sqlalchemy import text

from benchmarks import manifests
from benchmarks.histories import Fleet
from benchmarks.measuring import IS_TRIAL
from kubelapse.base.times import DAY, FOREVER, HOUR, MINUTE, SECOND
from kubelapse.collectors.pods import Ending
from kubelapse.model.causes.causes import NOT_SCHEDULED, ContainerWaiting
from kubelapse.model.datasets.placement import COUNTERS
from kubelapse.model.datasets.pod import PODS
from kubelapse.model.pipeline.observations import Deleted
from kubelapse.store.database import Store
from tests.jobs.calendar import Calendar, cron_job, job
from tests.stage import Stage
from tests.tools import debian_program
from tests.world import DEPLOYMENTS, POD_SCOPE, deployment, replica, watch_replicas, with_status

DAYS, IN_PROMETHEUS, POD_TURNS = 1 if IS_TRIAL else 10, 50, 20
FIELDS = (*COUNTERS, "observedGeneration")
# In a pod's life: when, what it becomes, and the replicas that its workload then wants and has ready.
_STEPS = (
    (0, {"cause": NOT_SCHEDULED}, 1, 0),
    (SECOND, {"is_bound": True, "cause": ContainerWaiting("ContainerCreating", "main", "app:1", "")}, 1, 0),
    (10 * SECOND, {"is_bound": True, "cause": None, "is_ready": True}, 1, 1),
    (HOUR, {"is_bound": True, "cause": None, "ending": Ending(deadline=FOREVER)}, 0, 0),
)


def run(folder, share):
    count = int(1000 * share)
    with Store(folder / "history.db", create=True) as store:
        stage = Stage(store)
        fleet = Fleet(stage, count, 0)
        # Without nodes and pods, so that only the reported counters are stored.
        stage.watch(*fleet.daemonsets)
        first = store.size()
        fleet.run(DAYS)
        ours = (store.size() - first) / DAYS / count
        with store.reading() as connection:
            rows = connection.scalar(text("SELECT count(*) FROM daemonsets_changes")) / DAYS / count
        theirs = _prometheus(folder, stage, [record.name for record in fleet.daemonsets[:IN_PROMETHEUS]])
    yield (
        f"{ours:.0f} bytes a DaemonSet and day ({rows:.1f} rows), indexes included; "
        f"Prometheus {theirs:,.0f}: 1/{theirs / ours:.1f}"
    )
    with Store(folder / "placed.db", create=True) as store:
        fleet = Fleet(Stage(store), count, 0).start()
        first = store.size()
        fleet.run(DAYS)
        more = (store.size() - first) / DAYS / count - ours
    yield f"placements, computed counters and their incidents: {more:.0f} bytes more"
    size = bytes_of_a_pod(folder, count)
    yield f"a pod that is created, bound, ready, terminating and gone: {size:.0f} bytes"
    yield f"a run of a CronJob, from its start to its clean-up: {bytes_of_a_run(folder, count):.0f} bytes"


def bytes_of_a_run(folder, count):
    """Of a CronJob that runs every minute and keeps its last three Jobs."""
    chance, name, kept = random.Random(1), "refresh-exchange-rates", []
    with Store(folder / "runs.db", create=True) as store:
        calendar = Calendar(Stage(store)).watch([cron_job("* * * * *", edited=0, name=name)])
        first = store.size()
        for minute in range(1, count + 1):
            uid = str(uuid.UUID(int=chance.getrandbits(128)))
            calendar.stage.at(minute * MINUTE)
            calendar.change(replace(job(minute, of=name), uid=uid))
            calendar.change(cron_job("* * * * *", minute, minute - 0.8, True, edited=0, name=name))
            kept.append(replace(job(minute, succeeded=minute + 0.2, of=name), uid=uid))
            calendar.stage.at(minute * MINUTE + 12 * SECOND)
            calendar.change(kept[-1]).delete(*kept[:-3])
            del kept[:-3]
        return (store.size() - first) / count


def bytes_of_a_pod(folder, count):
    """What recording the pods adds to recording their workloads' counters."""
    with_pods, without = (_turnover(folder / f"pods-{flag}.db", count, flag) for flag in (True, False))
    return (with_pods - without) / POD_TURNS / count


def _turnover(path, count, has_pods):
    """Each workload replaces a pod 20 times. Every step is committed apart, so that each is recorded."""
    chance = random.Random(1)
    workloads = [
        deployment(f"checkout-service-{number}", 0, 0, f"team-shop-{number % 50}") for number in range(count)
    ]
    with Store(path, create=True) as store:
        stage = Stage(store)
        watch_replicas(stage, workloads, []) if has_pods else stage.watch(*workloads, scope=DEPLOYMENTS)
        first = store.size()
        for turn in range(POD_TURNS):
            pods = [
                replace(
                    replica(one.name, f"{one.name}-7d9f8c6b5d-{chance.getrandbits(20):05x}", ""),
                    uid=str(uuid.UUID(int=chance.getrandbits(128))),
                    namespace=one.namespace,
                )
                for one in workloads
            ]
            nodes = [manifests.node_name(chance.randrange(max(count // 10, 1))) for _ in pods]
            for offset, step, wanted, ready in _STEPS:
                stage.at(turn * DAY + offset)
                changed = (
                    with_status(
                        replace(pod, values=replace(pod.values, node=node * step.get("is_bound", 0))), **step
                    )
                    for pod, node in zip(pods, nodes, strict=True)
                )
                stage.change(*changed, scope=POD_SCOPE)
                stage.change(
                    *(deployment(one.name, ready, wanted, one.namespace) for one in workloads),
                    scope=DEPLOYMENTS,
                )
            stage.at(turn * DAY + HOUR + 30 * SECOND).apply(
                *(Deleted(stage.clock(), POD_SCOPE, pod.uid) for pod in pods)
            )
        assert (
            sum(1 for _ in stage.timeline(dataset=PODS).rows(None, None)) == 5 * POD_TURNS * count * has_pods
        )
        return store.size() - first


def _prometheus(folder, stage, names):
    series = defaultdict(list)
    for row in stage.timeline().rows(stage.start, stage.start + DAY):
        if row.workload.name in names:
            series[row.workload].append(row)
    with (folder / "samples.txt").open("w") as file:
        for field in FIELDS:
            for workload, rows in series.items():
                times = [row.time for row in rows]
                labels = f'namespace="{workload.namespace}",daemonset="{workload.name}"'
                name = f"kube_daemonset_status_{field}{{{labels}}}"
                for moment in range(stage.start, stage.start + DAY, 30 * SECOND):
                    value = getattr(rows[max(bisect_right(times, moment) - 1, 0)].values, field)
                    file.write(f"{name} {value} {moment // SECOND}\n")
        file.write("# EOF\n")
    command = ["tsdb", "create-blocks-from", "openmetrics", folder / "samples.txt", folder / "blocks"]
    subprocess.run([debian_program("promtool"), *command], check=True, capture_output=True)
    return sum(path.stat().st_size for path in (folder / "blocks").rglob("*") if path.is_file()) / len(series)
