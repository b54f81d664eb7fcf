# One login node, as the first process of its own namespaces.
# It mounts from a network namespace of its own, so the server takes it for a separate machine, with its own
# locks and delegations. Its sshd stays on the guest's network, where QEMU's forwarded ports arrive.
name=$1 version=$2 port=$3 address=$4
hostname "$name"
for folder in /tmp /var/tmp /local; do mount -t tmpfs local $folder; done
for folder in /run /var/lib/nfs; do mount -t tmpfs -o mode=755 local $folder; done
mkdir /run/{sshd,rpcbind} /var/lib/nfs/{sm,sm.bak}
cat /proc/sys/kernel/random/uuid > /run/boot_id
mount --bind /run/boot_id /proc/sys/kernel/random/boot_id

ip -batch - <<END
netns add node
link add $name up type veth peer name eth0 netns node
route add $address dev $name
END
network='nsenter --net=/run/netns/node'
$network ip -batch - <<END
link set lo up
link set eth0 up
address add $address/16 dev eth0
END
if [ "$version" = 3 ]; then
  exports=10.1.0.1:/export
  $network rpcbind
  $network rpc.statd --no-notify
else
  exports=10.1.0.1:
fi
umount /home /area /export/home /export/area
for pair in home:/home area:/area home:/mnt/home; do
  $network mount.nfs "$exports/${pair%:*}" "${pair#*:}" -o "vers=$version,nosharecache"
done

/usr/sbin/sshd -f /lab/sshd_config -p "$port"
: > "/lab/$name.ready"
while true; do sleep 1000; done
