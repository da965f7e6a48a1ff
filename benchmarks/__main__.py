import os
import platform
import sqlite3
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    big_cluster,
    commands,
    disk,
    flapping,
    fleet,
    many_daemonsets,
    real_server,
    replay,
    reports,
    views,
)
from benchmarks.measuring import IS_TRIAL
from kubelapse.cli.tuning import tune

BENCHMARKS = {
    "server": real_server,
    "replay": replay,
    "disk": disk,
    "views": views,
    "commands": commands,
    "reports": reports,
    "flapping": flapping,
    "pods": big_cluster,
    "daemonsets": many_daemonsets,
    "fleet": fleet,
}

tune()
if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"No benchmark {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
print(f"{os.cpu_count()} cores, Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}")
for name in sys.argv[1:] or BENCHMARKS:
    for share in map(float, os.environ.get("SHARES", "0.01" if IS_TRIAL else "0.1 1").split()):
        # KEEP names a folder in which the stores stay, to look at or to profile.
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(os.environ.get("KEEP", temporary)) / f"{name}-{share:g}"
            folder.mkdir(parents=True, exist_ok=name in ("views", "reports"))
            for line in BENCHMARKS[name].run(folder, share):
                print(f"{name} x{share:g}: {line}", flush=True)
