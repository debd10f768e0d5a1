#!/bin/sh
# Makes the namespace "blue" trust blue-ca.pem, and the namespace "green" trust green-ca.pem.
set -eu

for team in blue green; do
	trustctl policy --image registry.example/installer:5 --profile "$team" --ca "$team-ca.pem" >"$team-policy.yaml"
	kubectl apply -f "$team-policy.yaml"
	kubectl label --overwrite namespace "$team" "trustbundle.github.io/inject=$team"
done
