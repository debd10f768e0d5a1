# PID 1 of the machine. It stays until its standard input closes. Its end takes every process and
# every mount with it. The directory "root" is the disk, and outlives that.
set -euo pipefail

mount_root() {
	local name
	mkdir -p root
	mount --bind root root
	cd root
	mkdir -p dev etc home/dev local proc root run sys tmp usr var/{lib,log,tmp} outside
	chmod 1777 tmp var/tmp
	ln -sf usr/bin usr/sbin usr/lib usr/lib64 .
	ln -sfn /run var/run
	for name in /usr "$TOOLS" "$BIN" "$SHARED"; do
		mkdir -p ".$name"
		mount --rbind -o ro "$name" ".$name"
	done
	mount --bind local usr/local
	mount_kernel_files
	chmod 1777 dev/shm
	ln -s fd/0 dev/stdin
	ln -s fd/1 dev/stdout
	ln -s fd/2 dev/stderr

	cp -r /etc/alternatives /etc/ld.so.cache etc/
	pivot_root . outside
	cd /
	umount --lazy /outside
	mount --make-rshared /
}

first_boot() {
	mkdir -p /etc/containers /usr/local/{bin,sbin} /root/.docker/cli-plugins
	printf '%s\n' root:x:0:0::/root:/bin/sh dev:x:1000:1000::/home/dev:/bin/sh >/etc/passwd
	printf '%s\n' root:x:0: dev:x:1000: >/etc/group
	printf '%s\n' dev:100000:65536 containers:200000:65536 | tee /etc/subuid >/etc/subgid
	chown dev: /home/dev
	echo 127.0.0.1 localhost machine >/etc/hosts
	echo nameserver 127.0.0.1 >/etc/resolv.conf
	printf '%032d\n' 1 >/etc/machine-id

	cp "$TOOLS/runtime/usr/sbin/runc" /usr/local/bin/
	ln -s "$TOOLS/runtime/usr/bin/catatonit" /usr/local/bin/docker-init
	ln -s "$TOOLS/docker/bin/docker-buildx" "$TOOLS/release/bin/docker-compose" /root/.docker/cli-plugins/
	# The originals are setuid for a root that this machine does not know.
	install -m 4755 /usr/bin/new{u,g}idmap /usr/local/bin/

	echo '{"default": [{"type": "insecureAcceptAnything"}]}' >/etc/containers/policy.json
	printf '[storage]\ndriver = "overlay"\ngraphroot = "/var/lib/containers/storage"\nrunroot = "/run/containers/storage"\n' \
		>/etc/containers/storage.conf
	cat >/etc/containers/containers.conf <<-END
		[containers]
		default_ulimits = []
		default_sysctls = []
		[engine]
		cgroup_manager = "cgroupfs"
		events_logger = "none"
		conmon_path = ["$TOOLS/podman/usr/bin/conmon"]
		[network]
		network_backend = "cni"
	END

	cat >/usr/local/bin/engines <<-'END'
		#!/bin/bash
		# Starts containerd, and a Docker with the classic image store. "engines both" also starts one
		# with containerd's store, which the command docker-containerd talks to.
		daemon() { setsid "${@:2}" >>"/var/log/$1.log" 2>&1 </dev/null & }
		await() { for _ in $(seq 600); do "$@" >/dev/null 2>&1 && return; sleep 0.1; done; tail /var/log/*.log; exit 1; }
		docker_daemon() {
			daemon "$1" dockerd --host "unix:///run/$1.sock" --data-root "/var/lib/$1" --exec-root "/run/$1" --pidfile "/run/$1.pid" \
				--containerd /run/containerd/containerd.sock --containerd-namespace "$1" --feature "containerd-snapshotter=$2" \
				--feature time-namespaces=false --iptables=false --ip6tables=false --bridge=none --userland-proxy=false
		}
		printf 'version = 3\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n' >/etc/containerd.toml
		daemon containerd containerd --config /etc/containerd.toml
		await test -S /run/containerd/containerd.sock
		docker_daemon docker false
		[ "${1:-}" != both ] || { docker_daemon docker-containerd true; await docker-containerd version; }
		await docker version
	END
	cat >/usr/local/bin/docker-containerd <<-'END'
		#!/bin/sh
		DOCKER_HOST=unix:///run/docker-containerd.sock exec docker "$@"
	END
	cat >/usr/local/bin/as-dev <<-'END'
		#!/bin/sh
		install -d -o dev -m 700 /run/dev
		cd /home/dev && HOME=/home/dev XDG_RUNTIME_DIR=/run/dev exec setpriv --reuid=dev --regid=dev --clear-groups "$@"
	END
	chmod +x /usr/local/bin/{engines,docker-containerd,as-dev}
}

umask 022
mount_root
[ -e /etc/passwd ] || first_boot
hostname machine
ip link set lo up
echo ready
read -r _
