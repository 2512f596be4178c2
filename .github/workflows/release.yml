# A tag such as v1.2.3 publishes the packages and tarballs, which examples/ci and examples/cloud-init.yml download.
name: Release
on:
  push:
    tags: ["v[0-9]*"]
permissions:
  contents: write # To make the release.
jobs:
  release:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false # A release is built from source alone.
      - run: make dist VERSION="${GITHUB_REF_NAME#v}"
      - run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes-file CHANGELOG.md
        env:
          GH_TOKEN: ${{ github.token }}
