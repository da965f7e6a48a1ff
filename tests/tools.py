"""Installs the programs that tests and benchmarks need into .tools/."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

VERSION = os.environ.get("KUBERNETES_VERSION", "1.34.3")
TOOLS = Path(__file__).parents[1] / ".tools"
CONTROL_PLANE = f"kubernetes-{VERSION}"
PACKAGES = {
    CONTROL_PLANE: [f"kubernetes-server =={VERSION}", "etcd", "openssl"],
    "peers": ["kubernetes-client", "kubernetes-helm", "prometheus"],
    "nginx": ["nginx"],
    "oauth2-proxy": ["oauth2-proxy"],
    "postgresql": ["postgresql"],
    "s3": ["seaweedfs"],
}
# Only `make test-kubelet` needs these, so they are installed when it first asks.
NODE = f"kubernetes-node-{VERSION}"
NODE_PACKAGES = {NODE: [f"kubernetes-node =={VERSION}"]}
# Newer releases have promtool in a package of its own.
DEBIAN_PACKAGES = {
    "promtool": ["promtool", "prometheus"],
    "prometheus-alertmanager": ["prometheus-alertmanager"],
}


def installed_programs(name=CONTROL_PLANE):
    """The folder with that set of programs."""
    if not (TOOLS / name / ".installed").exists():
        subprocess.run([sys.executable, __file__, name], check=True)
    return TOOLS / name / "bin"


def debian_program(name):
    """conda-forge does not have it, so it is unpacked from Debian's package, which starts no service."""
    folder = TOOLS / name
    unpacked = folder / "usr" / "bin" / name
    if not (shutil.which(name) or unpacked.exists()):
        assert shutil.which("apt-get"), f"Put {name} on PATH."
        folder.mkdir(parents=True, exist_ok=True)
        _update_package_lists()
        for package in DEBIAN_PACKAGES[name]:
            if (
                subprocess.run(["apt-get", "download", package], cwd=folder, capture_output=True).returncode
                == 0
            ):
                break
        subprocess.run(["dpkg", "--extract", next(folder.glob("*.deb")), folder], check=True)
    return shutil.which(name) or unpacked


def emulator():
    """The folder into which QEMU is unpacked, with the libraries that this machine lacks."""

    def packages():
        wanted = ["qemu-system-x86", "qemu-system-common", "qemu-system-data", "seabios", "e2fsprogs"]
        plan = _output_of("apt-get", "install", "--simulate", "--no-install-recommends", *wanted)
        return {*wanted, *re.findall(r"^Inst (\S+)", plan, re.MULTILINE)}

    return _unpacked("qemu", packages)


def guest_kernel():
    """The folder into which a kernel for virtual machines is unpacked."""
    return _unpacked(
        "guest-kernel",
        lambda: re.findall(
            r"Depends: (linux-\S+)", _output_of("apt-cache", "depends", "linux-image-cloud-amd64")
        ),
    )


def guest_system():
    """The folder into which a container runtime is unpacked, with all else that a node needs to boot."""
    return _unpacked("guest-system", lambda: ["busybox-static", "containerd", "runc", "libc6", "libseccomp2"])


def _unpacked(name, list_packages):
    folder = TOOLS / name
    if not (folder / ".installed").exists():
        assert shutil.which("apt-get"), "The real kubelet's guest is made from Debian's packages."
        _update_package_lists()
        with tempfile.TemporaryDirectory() as downloads:
            subprocess.run(["apt-get", "download", "-qq", *list_packages()], cwd=downloads, check=True)
            folder.mkdir(parents=True, exist_ok=True)
            for package in Path(downloads).glob("*.deb"):
                subprocess.run(["dpkg", "--extract", package, folder], check=True)
        (folder / ".installed").touch()
    return folder


def _update_package_lists():
    if os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=False)


def _output_of(*command):
    return subprocess.check_output(command, text=True, env=os.environ | {"LC_ALL": "C"})


def alertmanager_in(folder):
    """Debian's build reads its templates from /usr/share. This copy reads them from below `folder`."""
    program = Path(debian_program("prometheus-alertmanager"))
    (folder / "usr").symlink_to(program.parents[1])
    copy = folder / "alertmanager"
    copy.write_bytes(program.read_bytes().replace(b"/usr/share/prometheus/", b"usr//share/prometheus/"))
    copy.chmod(0o755)
    return copy


async def _install(name):
    import rattler

    records = await rattler.solve(
        ["conda-forge"], (PACKAGES | NODE_PACKAGES)[name], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, TOOLS / name, show_progress=False)
    (TOOLS / name / ".installed").touch()


if __name__ == "__main__":
    for name in sys.argv[1:] or PACKAGES:
        if not (TOOLS / name / ".installed").exists():
            asyncio.run(_install(name))
        print(f"Installed: {TOOLS / name}", flush=True)
    for name in () if sys.argv[1:] else DEBIAN_PACKAGES:
        print(f"Installed: {debian_program(name)}", flush=True)
    # rattler's worker threads can crash the interpreter while it shuts down.
    os._exit(0)
