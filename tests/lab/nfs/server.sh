# Starts the NFS server, then the login nodes that /lab/nodes lists, then the server's own sshd.
chmod 755 /
mkdir -p /dev/{pts,shm} /run/{sshd,rpcbind} /root /tmp /var/{tmp,log} /var/lib/nfs/{v4recovery,rpc_pipefs,sm,sm.bak} \
  /export /home /area /local /mnt/home
mount -t devpts pts /dev/pts
ln -s /proc/self/fd /dev/fd
ln -s /proc/self/fd/0 /dev/stdin
ln -s /proc/self/fd/1 /dev/stdout
ln -s /proc/self/fd/2 /dev/stderr
ln -s /proc/self/mounts /etc/mtab
ln -s /run /var/run
chmod 1777 /tmp /var/tmp /dev/shm /local
hostname server
ip -batch - <<END
link set lo up
address add 10.1.0.1/32 dev lo
link set eth0 up
address add 10.0.2.15/24 dev eth0
END

mount -t tmpfs -o mode=755 export /export
mkdir /export/{home,area}
mount -o usrquota /dev/vda /export/home
mount /dev/vdb /export/area
mount --bind /export/home /home
mount --bind /export/area /area
mount -t nfsd nfsd /proc/fs/nfsd
mount -t rpc_pipefs pipefs /var/lib/nfs/rpc_pipefs
touch /var/lib/nfs/{etab,rmtab}
for setting in /proc/fs/nfsd/nfsv4gracetime /proc/sys/fs/nfs/nlm_grace_period; do echo 10 > $setting; done
options=rw,sync,root_squash,no_subtree_check
printf "/export%s 10.1.0.0/16($options,fsid=%s)\n" '' 0 /home 1 /area 2 > /etc/exports
rpcbind
exportfs -ra
rpc.mountd
rpc.statd --no-notify
rpc.nfsd 8

number=0
while read -r name version port; do
  number=$((number + 1))
  echo "10.1.0.$((number + 1)) $name" >> /etc/hosts
  setsid unshare --mount --uts --pid --fork --mount-proc bash -e /lab/node.sh "$name" "$version" "$port" \
    "10.1.0.$((number + 1))" < /dev/null &
  echo $! > "/lab/$name.pid"
done < /lab/nodes
while read -r name _; do
  until [ -e "/lab/$name.ready" ]; do
    kill -0 "$(< "/lab/$name.pid")"
    sleep 0.5
  done
done < /lab/nodes
/usr/sbin/sshd -f /lab/sshd_config
echo 'The guest is ready.'
