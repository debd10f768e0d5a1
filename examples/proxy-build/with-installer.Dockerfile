# This form is for a machine on which you cannot install the wrapper. Build it with:
#   docker build --secret id=ca,src=proxy-ca.pem --file with-installer.Dockerfile .
ARG BASE_IMAGE=docker.io/library/node:22
FROM registry.example/installer:5 AS installer

FROM ${BASE_IMAGE}
USER 0
# The installer and the CA are only mounted, and the last command takes the CA out again and
# proves that it is gone. So neither is in any layer. Each "trusting" finds the stores that the
# commands before it have made, and sets the variables that uv and Node need.
RUN --mount=type=bind,from=installer,source=/usr/bin,target=/installer \
    --mount=type=secret,id=ca \
    trusting() { /installer/nvcf-trust-bundle-install --quiet --trust-bundle /run/secrets/ca --add-to / -- "$@"; } && \
    trusting apt-get update --error-on=any && \
    trusting apt-get install --yes python3-venv && \
    python3 -m venv /opt/venv && \
    trusting /opt/venv/bin/pip install uv && \
    trusting /opt/venv/bin/uv pip install --python /opt/venv requests && \
    trusting npm install --prefix /opt/app typescript && \
    /installer/nvcf-trust-bundle-install --add-to / --undo
USER 1000
