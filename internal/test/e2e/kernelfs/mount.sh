# mount_kernel_files fills proc, sys, run and dev of the working directory, which is a sandbox's root.
mount_kernel_files() {
	local name
	mount -t proc none proc
	mount -t sysfs none sys
	mount -t tmpfs -o mode=755 none run

	mount -t tmpfs none sys/fs/cgroup
	for name in $CONTROLLERS; do
		mkdir "sys/fs/cgroup/$name"
		mount -t cgroup -o "${name/systemd/none,name=systemd}" none "sys/fs/cgroup/$name"
	done

	# A user namespace cannot make devices, so it borrows the harmless ones.
	mount -t tmpfs -o mode=755 none dev
	for name in full null random tty urandom zero; do
		touch "dev/$name"
		mount --bind "/dev/$name" "dev/$name"
	done
	mkdir dev/pts dev/shm
	mount -t devpts -o newinstance,ptmxmode=666 none dev/pts
	ln -s pts/ptmx /proc/self/fd dev/
}
