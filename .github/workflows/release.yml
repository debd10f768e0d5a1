name: Release

# The owner sets the variable REGISTRY, such as registry.example/team. A registry that does not take
# the workflow's own token also needs the variable REGISTRY_USER and the secret REGISTRY_PASSWORD.
on:
  push:
    tags: ["v*"]

permissions: {}

jobs:
  check:
    permissions:
      contents: read
    uses: ./.github/workflows/ci.yml

  release:
    needs: check
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: write # to make the release
      packages: write # to push the images and the chart
      id-token: write # to sign with no stored key
      attestations: write # to store the provenance
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      # Buildah, cosign and Helm all find the login here.
      DOCKER_CONFIG: /tmp/registry-login
      REGISTRY_AUTH_FILE: /tmp/registry-login/config.json
      HELM_REGISTRY_CONFIG: /tmp/registry-login/config.json
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false # A release takes nothing from what a pull request has built.
      - uses: sigstore/cosign-installer@v3

      - name: Build
        run: |
          : "${REGISTRY:?set the repository variable REGISTRY}"
          make dist images RELEASE="$GITHUB_REF_NAME"
      - name: Push and sign
        id: publish
        env:
          USER_NAME: ${{ vars.REGISTRY_USER || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          mkdir -p "$DOCKER_CONFIG"
          buildah login --username "$USER_NAME" --password-stdin "${REGISTRY%%/*}" <<<"$PASSWORD"
          make publish
          for name in installer trustctl; do echo "$name=$(cat "dist/$name.digest")"; done >>"$GITHUB_OUTPUT"

      - uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: dist/SHA256SUMS
      - uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ vars.REGISTRY }}/installer
          subject-digest: ${{ steps.publish.outputs.installer }}
      - uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ vars.REGISTRY }}/trustctl
          subject-digest: ${{ steps.publish.outputs.trustctl }}

      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
