"""Installs the programs that tests and benchmarks need into .tools/."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

VERSION = os.environ.get("KUBERNETES_VERSION", "1.34.3")
TOOLS = Path(__file__).parents[1] / ".tools"
CONTROL_PLANE = f"kubernetes-{VERSION}"
PACKAGES = {
    CONTROL_PLANE: [f"kubernetes-server =={VERSION}", "etcd", "openssl"],
    "peers": ["kubernetes-client", "kubernetes-helm", "prometheus"],
    "postgresql": ["postgresql"],
    "s3": ["seaweedfs"],
}


def installed_programs(name=CONTROL_PLANE):
    """The folder with that set of programs."""
    if not (TOOLS / name / ".installed").exists():
        subprocess.run([sys.executable, __file__, name], check=True)
    return TOOLS / name / "bin"


def promtool():
    """conda-forge's Prometheus comes without it, so it is unpacked from Debian's, which starts no service."""
    folder = TOOLS / "promtool"
    unpacked = folder / "usr" / "bin" / "promtool"
    if not (shutil.which("promtool") or unpacked.exists()):
        assert shutil.which("apt-get"), "Put promtool on PATH."
        folder.mkdir(parents=True, exist_ok=True)
        if os.geteuid() == 0:
            subprocess.run(["apt-get", "update", "-qq"], check=False)
        # Newer releases have it in a package of its own.
        for package in ("promtool", "prometheus"):
            if (
                subprocess.run(["apt-get", "download", package], cwd=folder, capture_output=True).returncode
                == 0
            ):
                break
        subprocess.run(["dpkg", "--extract", next(folder.glob("*.deb")), folder], check=True)
    return shutil.which("promtool") or unpacked


async def _install(name):
    import rattler

    records = await rattler.solve(
        ["conda-forge"], PACKAGES[name], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, TOOLS / name, show_progress=False)
    (TOOLS / name / ".installed").touch()


if __name__ == "__main__":
    for name in sys.argv[1:] or PACKAGES:
        if not (TOOLS / name / ".installed").exists():
            asyncio.run(_install(name))
        print(f"Installed: {TOOLS / name}", flush=True)
    if not sys.argv[1:]:
        print(f"Installed: {promtool()}", flush=True)
    # rattler's worker threads can crash the interpreter while it shuts down.
    os._exit(0)
