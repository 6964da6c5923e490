# Shows what each pull request does that no test noticed: in the job's summary, and on its lines.
# To accept a change of behaviour that is meant, add the label `accept-changed`.
name: failfirst review

# This event also runs for forks, and the job needs no secret. A pull request can edit this file, so
# have CODEOWNERS require your approval of any change under .github/.
on:
  pull_request:
    types: [opened, reopened, synchronize, labeled, unlabeled]

permissions: {}

concurrency:
  group: failfirst-review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  # Do not skip this job for other labels with `if`. A skipped job satisfies a required check.
  review:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      # The base, and not the pull request, whose code runs only in failfirst's sandbox.
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.pull_request.base.ref }}
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install what the tests need
        run: python -m pip install -e . pytest
      # Name the repository that holds your copy of failfirst, and one of its commits.
      - uses: YOUR_ORG/failfirst@COMMIT_SHA
        with:
          command: review
