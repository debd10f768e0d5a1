# PID 1 of the node. It builds a root file system, starts the daemons, and stays until its
# standard input closes. Its end takes every process, mount and link of the node with it.
set -euo pipefail
trap 'touch "$STATE/failed"' EXIT

# The daemons have /run and /var built in, and must not find the machine's cgroup mounts.
build_root() {
	mkdir root
	mount --bind root root
	cd root
	mkdir -p dev etc proc run sys tmp usr var/lib var/log machine ".$TOOLS" ".$STATE"
	ln -s usr/bin usr/sbin usr/lib usr/lib64 .
	ln -s /run var/run
	mount --rbind -o ro /usr usr
	mount -t tmpfs -o mode=755 none usr/local
	mount --rbind -o ro "$TOOLS" ".$TOOLS"
	mount --bind "$STATE" ".$STATE"
	mount_kernel_files

	echo root:x:0:0::/:/bin/sh >etc/passwd
	echo root:x:0: >etc/group
	echo 127.0.0.1 localhost >etc/hosts
	printf '%032d\n' 1 >etc/machine-id
	touch etc/resolv.conf

	pivot_root . machine
	cd "$STATE"
	umount --lazy /machine
	mount --make-rshared /
}

# No route leads out. The bridge has an address of its own, or it would change with its ports.
build_network() {
	hostname node
	ip link add pods address 02:00:00:00:00:01 type bridge
	ip address add "$IP/16" dev pods
	ip link set to-caller master pods
	for name in lo pods to-caller; do ip link set "$name" up; done
}

daemon() { "$@" >"log/$1.log" 2>&1 </dev/null & }

build_root
build_network
daemon containerd --config=containerd.toml
daemon etcd --data-dir=/run/etcd --unsafe-no-fsync
# With aggregator routing it calls a webhook's Pods directly, so no kube-proxy is needed.
daemon kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address="$IP" --service-cluster-ip-range=10.96.0.0/16 \
	--enable-aggregator-routing --allow-privileged --authorization-mode=RBAC --token-auth-file=tokens \
	--tls-cert-file=node.crt --tls-private-key-file=node.key \
	--service-account-issuer=https://node --service-account-key-file=node.crt --service-account-signing-key-file=node.key \
	--kubelet-client-certificate=node.crt --kubelet-client-key=node.key --kubelet-preferred-address-types=InternalIP \
	--feature-gates=MutatingAdmissionPolicy=true,ClusterTrustBundle=true,ClusterTrustBundleProjection=true,ImageVolume=true \
	--runtime-config=admissionregistration.k8s.io/v1beta1=true,certificates.k8s.io/v1beta1=true
until kubectl --kubeconfig=kubeconfig get --raw=/readyz >/dev/null 2>&1; do sleep 0.2; done
alone=(--kubeconfig=kubeconfig --leader-elect=false --secure-port=0)
daemon kube-controller-manager "${alone[@]}" --root-ca-file=node.crt --flex-volume-plugin-dir=/run/volume-plugins
daemon kube-scheduler "${alone[@]}"
daemon kubelet --config=kubelet.yaml --kubeconfig=kubeconfig --node-ip="$IP"
read -r _
