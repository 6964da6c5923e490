#!/usr/bin/env bash
# Makes bubblewrap work on one of GitHub's Ubuntu runners, if no sandbox works there as it is.
set -euo pipefail

if [[ $RUNNER_OS != Linux ]]; then
    echo "::error::failfirst's sandbox needs Linux. Use runs-on: ubuntu-latest."
    exit 1
fi

# A machine that outlives the job is its owner's to set up. If it lacks a sandbox, failfirst says how.
[[ ${RUNNER_ENVIRONMENT-} == github-hosted ]] || exit 0

# Landlock needs no package and no root.
has_sandbox='
from failfirst.languages.python.environment import choose_python_sandbox
from failfirst.settings import Settings
from failfirst.workspace.scratch import scratch_folder
with scratch_folder() as scratch:
    choose_python_sandbox(Settings(sandbox="auto"), scratch).close()
'
if "$JUDGE_BIN/python" -I -c "$has_sandbox" 2>/dev/null; then
    exit 0
fi

if ! command -v bwrap >/dev/null; then
    sudo apt-get update -qq
    sudo apt-get install -y -qq --no-install-recommends bubblewrap
fi

# Ubuntu 24.04's AppArmor gives no rights in a user namespace to a program without a profile.
if ! bwrap --unshare-all --ro-bind / / true 2>/dev/null; then
    sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
fi
