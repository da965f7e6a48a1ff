"""Installs the control plane's programs from conda-forge into .tools/."""

import asyncio
import os
from pathlib import Path

VERSION = os.environ.get("KUBERNETES_VERSION", "1.34.3")
PREFIX = Path(__file__).parents[2] / ".tools" / f"kubernetes-{VERSION}"


def installed_programs():
    """The folder with etcd and the kube-* programs."""
    finished = PREFIX / ".installed"
    if not finished.exists():
        asyncio.run(_install())
        finished.touch()
    return PREFIX / "bin"


async def _install():
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [f"kubernetes-server =={VERSION}", "etcd", "openssl"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, PREFIX, show_progress=False)


if __name__ == "__main__":
    print(f"Control plane: {installed_programs()}", flush=True)
    # rattler's worker threads can crash the interpreter while it shuts down.
    os._exit(0)
