"""A day of DaemonSets that change ten times each, beside Prometheus holding the same fields."""

import subprocess
from bisect import bisect_right
from collections import defaultdict

from sqlalchemy import text

from benchmarks.histories import Fleet
from kubelapse.model.placement import COUNTERS
from kubelapse.model.times import DAY, SECOND
from kubelapse.store.database import Store
from tests.stage import Stage
from tests.tools import promtool

DAYS, IN_PROMETHEUS = 10, 50
FIELDS = (*COUNTERS, "observedGeneration")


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
    subprocess.run([promtool(), *command], check=True, capture_output=True)
    return sum(path.stat().st_size for path in (folder / "blocks").rglob("*") if path.is_file()) / len(series)
