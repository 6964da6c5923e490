# Runs the prompt's tests for each pull request, and fails only if a failure is new.
name: failfirst prompt

# The model needs a key, and a fork's run on `pull_request` gets no secret. This event has secrets,
# and always takes this file from your own branch. In a public repository, an Actions policy must
# allow it. Never add a step here that checks out, installs or runs the pull request.
on:
  pull_request_target:
    types: [opened, reopened, synchronize]
    # The settings come from the base, so take only a branch that is protected.
    branches: [main]

permissions: {}

concurrency:
  group: failfirst-prompt-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  prompt:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    # Keep the key in this environment, and give it required reviewers. Otherwise anyone who opens a
    # pull request can spend up to FAILFIRST_MAX_COST with each push.
    environment: prompt-tests
    permissions:
      contents: read
    steps:
      # The base. The Action reads the files below from the pull request, as data.
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.pull_request.base.ref }}
          persist-credentials: false
      # Name the repository that holds your copy of failfirst, and one of its commits.
      - uses: YOUR_ORG/failfirst@COMMIT_SHA
        with:
          command: prompt
          prompt: agent/prompt.md
          tests: agent/tests.yaml
        env:
          FAILFIRST_MODEL: anthropic:MODEL_NAME
          FAILFIRST_MAX_COST: "2"
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
