"""Each benchmark still runs. Its figures mean nothing at this size."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NAMES = re.findall(r'^    "(\w+)": ', (ROOT / "benchmarks" / "__main__.py").read_text(), re.MULTILINE)


@pytest.mark.server
@pytest.mark.parametrize("name", NAMES)
def test_it_runs_at_a_tiny_size(name):
    command, env = [sys.executable, "-m", "benchmarks", name], os.environ | {"TRIAL": "1"}

    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=600)

    assert (done.returncode, f"{name} x0.01: " in done.stdout) == (0, True), done.stderr
