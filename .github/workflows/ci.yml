name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  make:
    name: ${{ matrix.target }}, LLVM ${{ matrix.llvm }}, ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    # Debian 12 packages LLVM 16, 19 and 22. The Makefile fetches the others with micromamba.
    container: rust:1-bookworm
    timeout-minutes: 180
    # No test has passed on 23 yet, so it reports without failing the run.
    continue-on-error: ${{ matrix.llvm == 23 }}
    strategy:
      fail-fast: false
      matrix:
        llvm: [16, 17, 18, 19, 20, 21, 22, 23]
        runner: [ubuntu-24.04]
        target:
          - ${{ (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch') && 'test-long' || 'test' }}
        include:
          - llvm: 22
            runner: ubuntu-24.04
            target: lint
          - llvm: 22
            runner: ubuntu-24.04-arm
            target: test
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: make "$GOAL"
        env:
          GOAL: ${{ matrix.target }}
          LLVM_VERSIONS: ${{ matrix.llvm }}
