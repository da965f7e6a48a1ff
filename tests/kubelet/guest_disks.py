"""Builds what the guest boots from: a RAM disk, and a disk with containerd, the kubelet and one image."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

from tests import tools

IMAGE = "localhost/app:1"
_FILES = Path(__file__).with_name("guest_files")
# Each needs only those before it.
_MODULES = (
    "virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci virtio_blk "
    "failover net_failover virtio_net overlay"
)


def busybox():
    return tools.guest_system() / "bin" / "busybox"


def emulator_environment():
    libraries = [tools.emulator() / prefix / "x86_64-linux-gnu" for prefix in ("usr/lib", "lib")]
    return os.environ | {
        "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries)),
        "QEMU_MODULE_DIR": str(libraries[0] / "qemu"),
    }


def write_ram_disk(path):
    root = path.with_suffix(".files")
    _copy_program(busybox(), root / "bin" / "busybox")
    _copy_program(_FILES / "boot.sh", root / "init")
    (root / "modules").mkdir()
    for number, module in enumerate(_MODULES.split()):
        shutil.copy(next(tools.guest_kernel().rglob(f"{module}.ko")), root / "modules" / f"{number:02}.ko")
    names = "\n".join(str(file.relative_to(root)) for file in sorted(root.rglob("*")))
    archive = subprocess.check_output([busybox(), "cpio", "-o", "-H", "newc"], input=names.encode(), cwd=root)
    path.write_bytes(archive)


def write_disk(path, kubeconfig):
    root = path.with_suffix(".files")
    shutil.copytree(tools.guest_system(), root, symlinks=True)
    _copy_program(tools.installed_programs(tools.NODE) / "kubelet", root / "usr" / "bin" / "kubelet")
    _copy_program(_FILES / "init.sh", root / "init")
    for file in (_FILES / "containerd.toml", _FILES / "kubelet.yaml"):
        shutil.copy(file, root)
    shutil.copy(kubeconfig, root / "kubeconfig.yaml")
    (root / "image.tar").write_bytes(_image())
    mke2fs = tools.emulator() / "sbin" / "mke2fs"
    subprocess.run(
        [mke2fs, "-q", "-t", "ext4", "-d", root, path, "2G"], check=True, env=emulator_environment()
    )
    shutil.rmtree(root)


def _copy_program(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755)


def _image():
    """BusyBox as `docker save` would write it. By default it sleeps, so it also serves as a pod's sandbox."""
    layer = _tar({"bin/busybox": busybox().read_bytes()})
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Cmd": ["/bin/busybox", "sleep", "1d"], "Env": ["PATH=/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    return _tar(
        {
            "layer.tar": layer,
            "config.json": json.dumps(config).encode(),
            "manifest.json": json.dumps(manifest).encode(),
        }
    )


def _tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()
