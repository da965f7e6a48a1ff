import os
import platform
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    big_cluster,
    busy_readers,
    commands,
    disk,
    flapping,
    fleet,
    many_daemonsets,
    patterns,
    real_server,
    replay,
    reports,
    views,
)
from benchmarks.measuring import IS_TRIAL
from kubelapse.cli.tuning import tune

BENCHMARKS = {
    "server": real_server,
    "readers": busy_readers,
    "patterns": patterns,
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


def run_baseline(name, commit):
    """That commit's own benchmark of this name, if it has one, on that commit's code."""
    with tempfile.TemporaryDirectory() as tree:
        archive = subprocess.run(["git", "archive", commit], check=True, stdout=subprocess.PIPE).stdout
        subprocess.run(["tar", "x", "-C", tree], input=archive, check=True)
        (Path(tree) / ".tools").symlink_to(Path(".tools").resolve())
        keep = {"KEEP": f"{os.environ['KEEP']}/{commit}"} if "KEEP" in os.environ else {}
        env = os.environ | keep | {"BASELINE": "", "PYTHONPATH": tree}
        print(f"On {commit}:", flush=True)
        subprocess.run([sys.executable, "-m", "benchmarks", name], cwd=tree, env=env)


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
    if commit := os.environ.get("BASELINE"):
        run_baseline(name, commit)
