#!/bin/busybox sh
# The disk's init: starts containerd, and then the kubelet.
set -e
/bin/busybox --install -s /bin
export PATH=/bin:/usr/bin:/usr/sbin
mkdir -p /proc /sys /dev /run /tmp /var/log
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t devtmpfs dev /dev
mount -t tmpfs run /run
mkdir -p /dev/pts /dev/shm
mount -t devpts pts /dev/pts
mount --make-rshared /

echo 'root:x:0:0::/:/bin/sh' >/etc/passwd
echo 'root:x:0:' >/etc/group
echo '127.0.0.1 localhost guest' >/etc/hosts
echo 'PRETTY_NAME="BusyBox"' >/etc/os-release
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
touch /etc/resolv.conf

# This address exists only inside QEMU, and there is no default route.
hostname guest
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0

# The node is Ready once any network is configured. Its pods use the guest's own.
mkdir -p /etc/cni/net.d
echo '{"cniVersion": "0.3.1", "name": "none", "plugins": [{"type": "loopback"}]}' >/etc/cni/net.d/none.conflist

containerd --config /containerd.toml &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.1; done
ctr --namespace k8s.io images import /image.tar
exec kubelet --config /kubelet.yaml --kubeconfig /kubeconfig.yaml --node-ip 10.0.2.15
