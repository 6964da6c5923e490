# When an issue gets the label `repro`, writes a failing test from it and posts that as a comment.
name: failfirst repro

on:
  issues:
    types: [labeled]

permissions: {}

jobs:
  repro:
    if: github.event.label.name == 'repro'
    runs-on: ubuntu-24.04
    timeout-minutes: 70
    permissions:
      contents: read
      issues: read
    outputs:
      markdown: ${{ steps.failfirst.outputs.markdown }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install what the tests need
        run: python -m pip install -e . pytest
      # Name the repository that holds your copy of failfirst, and one of its commits.
      - uses: YOUR_ORG/failfirst@COMMIT_SHA
        id: failfirst
        with:
          command: repro
          allow: not_reproduced
        # With no model, the test is made from the issue's own code. To use one:
        # env:
        #   FAILFIRST_MODEL: anthropic:claude-sonnet-5-6
        #   ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - uses: actions/upload-artifact@v6
        with:
          name: failfirst-run
          path: ${{ steps.failfirst.outputs.run }}

  # The token that can write is in a job of its own, which runs none of the issue's code.
  comment:
    needs: repro
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      issues: write
    steps:
      - name: Post the answer
        env:
          GH_TOKEN: ${{ github.token }}
          ISSUE: ${{ github.event.issue.html_url }}
          BODY: ${{ needs.repro.outputs.markdown }}
        run: printf '%s\n' "$BODY" | gh issue comment "$ISSUE" --body-file -
