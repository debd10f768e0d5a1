# Build it with:
#   docker build --secret id=ca,src=proxy-ca.pem --build-arg URL=https://downloads.example/data .
ARG BASE_IMAGE=docker.io/library/buildpack-deps:curl
FROM registry.example/installer:4 AS installer

FROM ${BASE_IMAGE}
ARG URL
# The installer and the CA are only mounted, and the last command takes the CA out again.
# So neither is in any layer.
RUN --mount=type=bind,from=installer,source=/usr/bin,target=/installer \
    --mount=type=secret,id=ca \
    /installer/nvcf-trust-bundle-install --trust-bundle /run/secrets/ca --add-to / -- \
        curl --fail --silent --show-error --output /data "$URL" && \
    /installer/nvcf-trust-bundle-install --add-to / --undo
