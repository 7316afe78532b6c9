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
          # The oldest runners, since a binary needs the glibc that it was built on.
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo build --release --locked
      - name: Check the version against the tag, and that the binary finds a fault
        run: |
          test "$(target/release/chtriage --version)" = "chtriage ${GITHUB_REF_NAME#v}"
          status=0
          target/release/chtriage check --demo both --observe 0s || status=$?
          test "$status" = 2
      - name: Pack
        run: |
          name=chtriage-$GITHUB_REF_NAME-$TARGET
          mkdir dist "$name"
          cp target/release/chtriage LICENSE README.md packaging/prometheus/alerts.yml "$name"
          target/release/chtriage man >"$name/chtriage.1"
          tar -czf "dist/$name.tar.gz" "$name"
      - if: runner.os == 'Linux'
        run: packaging/build-deb target/release/chtriage dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum chtriage* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes chtriage* SHA256SUMS
