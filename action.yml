name: failfirst
description: >-
  Show what a pull request does that no test noticed, say whether its fix is proven, test its change
  to a prompt, or turn an issue into a sealed failing test.

inputs:
  command:
    description: >-
      review, check or prompt, for a pull request whose base is checked out; repro, for an issue; or
      record, on your main branch, so that only the tests that a pull request can affect are run.
    required: true
  issue:
    description: The issue's number or URL. For review and check, a test is first written from it.
    default: ${{ github.event.issue.html_url }}
  path:
    description: The project's folder.
    default: .
  install:
    description: >-
      true to have failfirst install the project's dependencies, as the base declares them. A pull
      request's own are never installed, because that could run its code outside the sandbox.
    default: "false"
  allow:
    description: >-
      Answers that do not fail the step, besides those for which the command exits with 0.
      Space-separated.
    default: ""
  accept-label:
    description: >-
      For review. Adding this label accepts the pull request's changes of behaviour, as it then
      stands. After a later push it must be removed and added again. Empty for no label.
    default: accept-changed
  prompt:
    description: For prompt. The system prompt's file, from the project's folder.
    default: ""
  tests:
    description: For prompt. The tests' file. It may be left out if the spec has an overlay.
    default: ""
  spec:
    description: For prompt. The spec's file, if there is one.
    default: ""
  tools:
    description: For prompt. The tools' file, if there is one.
    default: ""
  token:
    description: Reads the issue and the pull request's commits. Tests never get it.
    default: ${{ github.token }}

outputs:
  answer:
    description: >-
      The verdict of review or check; reproduced or not_reproduced; for prompt, passed,
      no_new_failure, failed or unfinished; recorded; or error.
    value: ${{ steps.judge.outputs.answer }}
  markdown:
    description: The job's summary, which is fit to post as a comment.
    value: ${{ steps.judge.outputs.markdown }}
  run:
    description: The run's folder, for `failfirst show` and `failfirst apply`.
    value: ${{ steps.judge.outputs.run }}

# Values reach the scripts as variables, and never as part of a shell line.
runs:
  using: composite
  steps:
    # The judge has a Python of its own. The project's stays first on PATH.
    - id: python
      uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
      with:
        python-version: "3.11"
        update-environment: false

    - name: Install failfirst
      id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      # -I keeps the checkout, which is the working folder, off the import path.
      run: |
        venv=$(mktemp -d "$RUNNER_TEMP/failfirst-venv.XXXXXX")
        "$PYTHON" -I -m venv "$venv"
        "$venv/bin/python" -I -m pip install --quiet --no-compile --disable-pip-version-check \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
        echo "bin=$venv/bin" >> "$GITHUB_OUTPUT"

    - name: Set up the sandbox
      if: inputs.command != 'prompt'
      shell: bash
      env:
        JUDGE_BIN: ${{ steps.install.outputs.bin }}
      run: bash "$GITHUB_ACTION_PATH/action/sandbox.sh"

    # The key is new in every run, so the newest entry is taken. failfirst brings it up to date.
    - name: Restore the record of what each test uses
      id: restore
      if: inputs.command != 'prompt'
      uses: actions/cache/restore@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
      with:
        path: ${{ runner.temp }}/failfirst-record
        key: failfirst-record-${{ inputs.path }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: failfirst-record-${{ inputs.path }}-

    - name: Run failfirst
      id: judge
      shell: bash
      env:
        JUDGE_BIN: ${{ steps.install.outputs.bin }}
        COMMAND: ${{ inputs.command }}
        ISSUE: ${{ inputs.issue }}
        PROJECT: ${{ inputs.path }}
        INSTALL: ${{ inputs.install }}
        ALLOW: ${{ inputs.allow }}
        PROMPT_FILE: ${{ inputs.prompt }}
        TESTS_FILE: ${{ inputs.tests }}
        SPEC_FILE: ${{ inputs.spec }}
        TOOLS_FILE: ${{ inputs.tools }}
        GH_TOKEN: ${{ inputs.token }}
        PULL_HEAD: ${{ github.event.pull_request.head.sha }}
        ACCEPT_LABEL: ${{ inputs.accept-label }}
        EVENT_ACTION: ${{ github.event.action }}
        EVENT_LABEL: ${{ github.event.label.name }}
        HAS_LABEL: ${{ contains(github.event.pull_request.labels.*.name, inputs.accept-label) }}
      run: bash "$GITHUB_ACTION_PATH/action/judge.sh"

    - name: Save the record
      id: save
      if: inputs.command == 'record'
      uses: actions/cache/save@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
      with:
        path: ${{ runner.temp }}/failfirst-record
        key: ${{ steps.restore.outputs.cache-primary-key }}
