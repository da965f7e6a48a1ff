"""Installs programs from conda-forge into .tools/."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

VERSION = os.environ.get("KUBERNETES_VERSION", "1.34.3")
TOOLS = Path(__file__).parents[2] / ".tools"
CONTROL_PLANE = f"kubernetes-{VERSION}"
PACKAGES = {
    CONTROL_PLANE: [f"kubernetes-server =={VERSION}", "etcd", "openssl"],
    "peers": ["kubernetes-client", "prometheus"],
}


def installed_programs(name=CONTROL_PLANE):
    """The folder with that set of programs."""
    if not (TOOLS / name / ".installed").exists():
        subprocess.run([sys.executable, __file__, name], check=True)
    return TOOLS / name / "bin"


async def _install(name):
    import rattler

    records = await rattler.solve(
        ["conda-forge"], PACKAGES[name], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, TOOLS / name, show_progress=False)
    (TOOLS / name / ".installed").touch()


if __name__ == "__main__":
    for name in sys.argv[1:] or [CONTROL_PLANE]:
        if not (TOOLS / name / ".installed").exists():
            asyncio.run(_install(name))
        print(f"Installed: {TOOLS / name}", flush=True)
    # rattler's worker threads can crash the interpreter while it shuts down.
    os._exit(0)
