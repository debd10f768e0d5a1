#!/bin/sh
# Makes the namespace "shop" trust what bundle.yaml distributes, as long as that is corp-ca.pem.
set -eu

trustctl policy --image registry.example/installer:5 \
	--from-configmap corp-ca --expected-fingerprint "$(trustctl fingerprint corp-ca.pem)" >policy.yaml
kubectl apply -f policy.yaml
kubectl label --overwrite namespace shop trustbundle.github.io/inject=enabled
