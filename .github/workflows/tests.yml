name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the tools that read the tracks back
        run: sudo apt-get update && sudo apt-get install -y bedtools tabix
      - name: Run the README's test command
        env:
          PIP_CONSTRAINT: requirements-dev.lock
          PIP_NO_CACHE_DIR: "1" # PyTorch's CUDA libraries would be on the disk twice
        run: pip install -e '.[test]' && pytest
      - run: pre-commit run --all-files --show-diff-on-failure
