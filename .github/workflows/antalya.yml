name: Antalya

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:
    inputs:
      tag:
        description: A tag of altinity/clickhouse-server, in place of the pinned one
        type: string

permissions:
  contents: read

jobs:
  exports:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      RUSTUP_TOOLCHAIN: "1.95"
      # From 26.6.2, the commit of an Iceberg export needs the exported parts, which the incident takes away.
      IMAGE: altinity/clickhouse-server:${{ inputs.tag || '26.6.4.20001.altinityantalya' }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: .ci/unpack-clickhouse "$IMAGE" "$RUNNER_TEMP/clickhouse"
      - run: CLICKHOUSE_BIN=$RUNNER_TEMP/clickhouse .ci/run antalya
