# Nothing here knows of the proxy. Build it on a machine that has the wrapper:
#   sudo trustctl engine install --ca proxy-ca.pem
#   docker build .
ARG BASE_IMAGE=docker.io/library/node:22
FROM ${BASE_IMAGE}
RUN apt-get update --error-on=any && apt-get install --yes python3-venv
RUN python3 -m venv /opt/venv && /opt/venv/bin/pip install uv
RUN /opt/venv/bin/uv pip install --python /opt/venv requests
RUN npm install --prefix /opt/app typescript
USER 1000
