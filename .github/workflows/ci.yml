name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  offline:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: .ci/run offline

  stock:
    strategy:
      fail-fast: false
      matrix:
        # The two latest LTS versions, and the newest release.
        version: ["26.3", "26.8", latest]
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      IMAGE: clickhouse/clickhouse-server:${{ matrix.version }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: .ci/unpack-clickhouse "$IMAGE" "$RUNNER_TEMP/clickhouse"
      - run: CLICKHOUSE_BIN=$RUNNER_TEMP/clickhouse .ci/run

  older:
    strategy:
      fail-fast: false
      matrix:
        version: ["24.8", "25.8"]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    services:
      clickhouse:
        image: clickhouse/clickhouse-server:${{ matrix.version }}
        env:
          CLICKHOUSE_SKIP_USER_SETUP: "1"
        ports: ["127.0.0.1:8123:8123"]
        options: --health-cmd "clickhouse-client --query 'SELECT 1'" --health-interval 2s --health-retries 30
    env:
      CHTRIAGE_OLDER_URLS: http://127.0.0.1:8123
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked --test live -- --ignored older_servers

  static:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: sudo apt-get update && sudo apt-get install -y musl-tools
      - run: |
          binary=$(packaging/build-binary --debug)
          packaging/test-deb "$binary"
