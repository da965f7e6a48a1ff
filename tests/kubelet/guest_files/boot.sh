#!/bin/busybox sh
# The RAM disk's init. The kernel has its drivers as modules, numbered here in the order they load.
set -e
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done
mkdir -p /dev /disk
mount -t devtmpfs dev /dev
until [ -b /dev/vda ]; do sleep 0.1; done
mount -t ext4 /dev/vda /disk
exec switch_root /disk /init
