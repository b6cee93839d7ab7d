name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    # Debian's SLURM, as root and with the right to make namespaces, which scripts/slurm needs.
    container:
      image: python:3.11-bookworm
      options: --privileged --init --shm-size 1g
    timeout-minutes: 40
    env:
      # The locked torch, without gigabytes of CUDA.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*' # the checkout is not root's
      - run: .ci/run
