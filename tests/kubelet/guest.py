"""A real kubelet and containerd. They take over the machine that they run on, so it is a QEMU guest."""

import base64
import subprocess
from contextlib import contextmanager

from tests import tools
from tests.kubelet import guest_disks
from tests.waiting import wait_for

# This address exists only inside QEMU, which passes its connections to the API server on loopback.
_API_SERVER = "10.0.2.100:6443"


@contextmanager
def real_node(plane, folder):
    """Joins the node to the control plane, and waits until it is Ready. Its log is `folder`/console.log."""
    guest_disks.write_ram_disk(folder / "ram.img")
    guest_disks.write_disk(folder / "disk.img", _write_kubeconfig(plane, folder / "kubeconfig.yaml"))
    (folder / "busybox").symlink_to(guest_disks.busybox())
    console = folder / "console.log"
    with console.open("w") as log:
        guest = subprocess.Popen(
            _qemu_command(plane.port),
            cwd=folder,
            env=guest_disks.emulator_environment(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )

    def is_ready():
        assert guest.poll() is None, console.read_text()[-3000:]
        return any(
            (condition["type"], condition["status"]) == ("Ready", "True")
            for node in plane.admin.items("nodes")
            for condition in node["status"].get("conditions", ())
        )

    try:
        wait_for(is_ready, f"the guest's node (see {console})", timeout=300)
        yield
    finally:
        guest.kill()
        guest.wait()
        (folder / "disk.img").unlink()


def _write_kubeconfig(plane, path):
    cluster = {
        "server": f"https://{_API_SERVER}",
        "tls-server-name": "kubernetes",
        "certificate-authority": None,
        "certificate-authority-data": base64.b64encode(plane.authority.read_bytes()).decode(),
    }
    return plane.write_kubeconfig(path, **cluster)


def _qemu_command(api_port):
    programs = tools.emulator() / "usr"
    # With restrict=on, the guest reaches nothing but what is forwarded.
    forward = f"guestfwd=tcp:{_API_SERVER}-cmd:./busybox nc 127.0.0.1 {api_port}"
    return [
        programs / "bin" / "qemu-system-x86_64",
        *("-L", programs / "share" / "qemu", "-L", programs / "share" / "seabios"),
        *("-accel", "tcg", "-smp", "1", "-m", "2048"),
        *("-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"),
        *("-kernel", next(tools.guest_kernel().glob("boot/vmlinuz-*")), "-initrd", "ram.img"),
        *("-append", "console=ttyS0 quiet panic=-1 mitigations=off"),
        *("-drive", "file=disk.img,format=raw,if=virtio,cache=unsafe"),
        *("-netdev", f"user,id=net,restrict=on,ipv6=off,{forward}"),
        *("-device", "virtio-net-pci,netdev=net,romfile="),
    ]
