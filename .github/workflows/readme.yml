# The README's two commands, word for word, on each system that it names.
name: README

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash # Named, it fails a step when any part of a pipe fails.

jobs:
  readme:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      CI: "" # With CI set, a test fails for lack of a program that the README does not ask for.
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install, and ask the example vault
        run: |
          python3 -m venv .venv && .venv/bin/pip install . && .venv/bin/vault --vault examples/vault search -n 1 "which medicine did the doctor give me" | tee answer
          grep --quiet azithromycin answer
      - name: Run the tests
        run: .venv/bin/pip install -e ".[test]" && .venv/bin/pytest
