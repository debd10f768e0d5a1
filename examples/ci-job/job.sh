#!/bin/sh
# A CI job whose variable CORP_CA holds the CA, and CORP_CA_PIN what "trustctl fingerprint"
# prints for it. It changes nothing outside a temporary directory.
set -eu

# The assignment stops the job if the install fails. A bare eval would go on.
variables=$(nvcf-trust-bundle-install --trust-bundle-env CORP_CA --expected-fingerprint "$CORP_CA_PIN" \
	--output-dir "$(mktemp -d)" --print-env sh)
eval "$variables"

curl --fail --silent --show-error "$URL"
