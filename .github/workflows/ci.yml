name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    name: Lint, types, oldest and newest libraries, manual
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: | # the last one becomes python3
            3.14
            3.11
      - run: bash .ci/run

  platforms:
    name: Tests on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - run: python -m pip install -e ".[test]"
      - run: python -m pytest -q -n 2 -m "slow or not slow"

  nightly:
    # The scoring strings use scikit-learn's private names. This job sees them change early.
    name: Tests on tonight's build of scikit-learn's main branch
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - run: python -m pip install -e ".[test]"
      - uses: actions/checkout@v7
        with:
          repository: scikit-learn/scikit-learn
          path: .scikit-learn
      - run: python -m pip install ./.scikit-learn
      - run: python -m pytest -q -n 2 -m "slow or not slow"
