#!/bin/bash
# Unpacks Debian's kernel and NFS programs into the folder $1, for the guest. Nothing is installed on this machine.
set -euo pipefail
umask 022
work=$(mktemp -d "$1.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

kernel=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }')
release=${kernel#linux-image-}
apt-get download -qq -o APT::Sandbox::User=root "$kernel" autofs nfs-common nfs-kernel-server quota rpcbind \
  libdevmapper1.02.1 libevent-core-2.1-7 libkeyutils1 libnfsidmap1 libnsl2 libtirpc3 libwrap0 libxml2
mkdir -p programs/usr image/root/modules
for deb in *.deb; do
  case $deb in linux-image*) dpkg -x "$deb" kernel ;; *) dpkg -x "$deb" programs ;; esac
done
for folder in sbin lib; do
  if [ -d programs/$folder ]; then cp -a programs/$folder programs/usr; fi
done
mv programs/usr image/root/programs
mv "kernel/boot/vmlinuz-$release" image/kernel

depmod -b kernel "$release"
modprobe -C /dev/null -d kernel -S "$release" --show-depends -a \
  virtio_pci virtio_blk virtio_net veth 9pnet_virtio 9p overlay crc32c_generic ext4 quota_v2 nfsd nfsv3 nfsv4 autofs4 |
  awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
  while read -r module; do
    cp "$module" image/root/modules
    basename "$module" >> image/root/modules/order
  done
mv -T image "$1"
