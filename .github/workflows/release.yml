name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-26, target: aarch64-apple-darwin }
          - { runner: macos-26-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/chtriage
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools
      - run: packaging/build-binary
      - name: Check the version against the tag, and that the binary finds a fault
        run: |
          test "$("$BINARY" --version)" = "chtriage ${GITHUB_REF_NAME#v}"
          status=0
          "$BINARY" check --demo both --observe 0s || status=$?
          test "$status" = 2
      - name: Pack
        run: |
          name=chtriage-$GITHUB_REF_NAME-$TARGET
          mkdir dist "$name"
          cp "$BINARY" LICENSE README.md packaging/prometheus/alerts.yml "$name"
          "$BINARY" man >"$name/chtriage.1"
          tar -czf "dist/$name.tar.gz" "$name"
      - if: runner.os == 'Linux'
        run: packaging/build-deb "$BINARY" dist
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum chtriage* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes chtriage* SHA256SUMS
