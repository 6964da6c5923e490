# Records what each test uses, so that `review` runs only the tests that a pull request can affect.
# This is worth it if your suite takes more than about 30 seconds.
name: failfirst record

on:
  push:
    branches: [main]

permissions: {}

jobs:
  record:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    # Set the project up exactly as review.yml does. A record of another environment is not used.
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install what the tests need
        run: python -m pip install -e . pytest
      - uses: YOUR_ORG/failfirst@COMMIT_SHA
        with:
          command: record
