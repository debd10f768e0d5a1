# Base images and the module proxy are arguments, so that a private mirror can
# supply them. Names are in full, since buildah does not resolve a short one.
ARG BUILDER_IMAGE=docker.io/library/golang:1.26
ARG ROOTS_IMAGE=${BUILDER_IMAGE}
ARG WORKER_INIT_IMAGE=scratch
# It goes on under another name, or a builder image's own GOPROXY would win in buildah.
ARG GOPROXY
ARG MODULE_PROXY=${GOPROXY}

# Go cross-compiles, so nothing ever runs on the target platform. The fallback
# is for buildah 1.28, which does not set BUILDPLATFORM.
FROM --platform=${BUILDPLATFORM:-linux/amd64} ${BUILDER_IMAGE} AS build
ARG TARGETARCH
ARG MODULE_PROXY
WORKDIR /src
COPY . .
RUN export GOPROXY="${MODULE_PROXY:-$GOPROXY}" CGO_ENABLED=0 GOOS=linux GOARCH=${TARGETARCH} \
 && go build -trimpath -ldflags='-s -w' -o /out/ ./cmd/... \
 && chmod 0755 /out/* && mkdir /skeleton && mkdir -m 0777 /skeleton/merged-certs

FROM --platform=${BUILDPLATFORM:-linux/amd64} ${ROOTS_IMAGE} AS roots

FROM scratch AS base
ARG REVISION
LABEL org.opencontainers.image.source="https://github.com/trustbundle/installer" \
      org.opencontainers.image.revision="${REVISION}"
COPY --from=roots /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /skeleton/ /
VOLUME /merged-certs
ENV PATH=/usr/bin
USER 65532:65532

# An existing worker-init image plus the installer. Its entrypoint and user stay.
FROM ${WORKER_INIT_IMAGE} AS worker-init
COPY --from=build /skeleton/ /
COPY --from=build /out/nvcf-trust-bundle-install /usr/bin/nvcf-trust-bundle-install

FROM base AS trustctl
LABEL org.opencontainers.image.title="trustctl" \
      org.opencontainers.image.description="Explains why a TLS connection is not trusted"
COPY --from=build /out/trustctl /usr/bin/trustctl
ENTRYPOINT ["/usr/bin/trustctl"]

# The default target, since it is the last.
FROM base AS installer
LABEL org.opencontainers.image.title="nvcf-trust-bundle-install" \
      org.opencontainers.image.description="Merges the public roots with private CAs"
COPY --from=build /out/nvcf-trust-bundle-install /usr/bin/nvcf-trust-bundle-install
ENTRYPOINT ["/usr/bin/nvcf-trust-bundle-install"]
