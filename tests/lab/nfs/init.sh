#!/busybox sh
# The guest's first process. Its /usr is this machine's, read-only, under the programs that fetch.sh unpacked.
B=/busybox
$B mkdir -p /proc /sys /dev /host /usr
$B mount -t proc proc /proc
$B mount -t sysfs sys /sys
$B mount -t devtmpfs dev /dev
for module in $($B cat /modules/order); do $B insmod "/modules/$module" 2> /dev/null; done
$B mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,ro,cache=loose usr /host
$B mount -t overlay -o lowerdir=/programs:/host usr /usr
for folder in bin sbin lib lib64; do $B ln -s usr/$folder /$folder; done
export PATH=/usr/sbin:/usr/bin
bash -e /lab/server.sh || $B poweroff -f
# A shell that waits also collects orphans.
while true; do $B sleep 1000; done
