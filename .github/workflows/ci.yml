name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # Each release of Clippy has new lints.
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: Lint, test and upgrade
            run: bash .ci/run
          - name: Compose stack
            run: scripts/compose-test
            tools: grpcurl
          - name: Install
            run: scripts/install-test
          - name: Kubernetes manifests
            run: scripts/deploy-test kubernetes
            tools: etcd kubernetes-client kubernetes-server
          - name: Helm chart
            run: cargo build --locked && scripts/chart-test
    steps:
      - uses: actions/checkout@v4
        with:
          # scripts/upgrade-test builds the first release from the history.
          fetch-depth: 0
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.run }}
      - uses: mamba-org/setup-micromamba@v2
      - if: matrix.tools
        run: |
          micromamba create --yes --prefix "$RUNNER_TEMP/tools" --channel conda-forge ${{ matrix.tools }}
          echo "$RUNNER_TEMP/tools/bin" >>"$GITHUB_PATH"
      - run: ${{ matrix.run }}
