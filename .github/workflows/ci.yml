name: CI

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    defaults:
      run:
        # A login shell has the programs of micromamba's environment on its PATH.
        shell: bash -leo pipefail {0}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The integration tests build earlier releases.
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: tools
          condarc: "channels: [conda-forge]"
          create-args: actionlint golangci-lint=2.12 kubernetes-helm=3.19
      - run: make test
      - run: make lint
      - run: make integration
      - run: make vuln
