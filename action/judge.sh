#!/usr/bin/env bash
# Runs failfirst, and gives its answer as the job's summary, the step's outputs and its status.
set -euo pipefail

work=$(mktemp -d "$RUNNER_TEMP/failfirst.XXXXXX")
run=$work/run summary=$work/summary.md log=$work/log
export FAILFIRST_RECORD_DIR=$RUNNER_TEMP/failfirst-record

refuse() {
    printf 'error: %s\n%s\n' "$1" "$2" >&2
    exit 2
}

# Sets `root` to the checkout's root, and `tree` to the git tree that merging the pull request gives.
merge_pull_request() {
    local sign_in deepen=()
    [[ $PULL_HEAD =~ ^[0-9a-f]{40,64}$ ]] ||
        refuse "This event has no pull request." "Run $COMMAND on pull_request."
    root=$(git -C "$PROJECT" rev-parse --show-toplevel) ||
        refuse "The input path is not in a checkout." "Run actions/checkout first."
    [[ $(git -C "$root" rev-parse --is-shallow-repository) == false ]] || deepen=(--unshallow)
    sign_in=$(printf 'x-access-token:%s' "$GH_TOKEN" | base64 -w0)
    # In variables, the token reaches no file. The empty value drops one that checkout stored.
    GIT_TERMINAL_PROMPT=0 GIT_CONFIG_COUNT=2 \
        GIT_CONFIG_KEY_0="http.$GITHUB_SERVER_URL/.extraheader" GIT_CONFIG_VALUE_0="" \
        GIT_CONFIG_KEY_1="http.$GITHUB_SERVER_URL/.extraheader" \
        GIT_CONFIG_VALUE_1="Authorization: Basic $sign_in" \
        git -C "$root" -c http.followRedirects=false fetch --quiet --no-tags \
        --no-recurse-submodules --no-auto-gc "${deepen[@]}" \
        "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$PULL_HEAD" "$(git -C "$root" rev-parse HEAD)" ||
        refuse "Cannot fetch the pull request." "Give the job the permission contents: read."
    ! git -C "$root" merge-base --is-ancestor "$PULL_HEAD" HEAD ||
        refuse "The checkout holds the pull request, so its code may have run outside the sandbox." \
            "Give actions/checkout the pull request's base branch as its ref."
    tree=$(git -C "$root" merge-tree --write-tree --no-messages "$PULL_HEAD" HEAD) ||
        refuse "The pull request does not merge into its base." "Resolve its conflicts."
}

# A pull request is only ever a patch: none of its files is written where the runner could run it.
write_patch() {
    merge_pull_request
    git -C "$root" diff-tree --patch --binary --no-renames HEAD "$tree" >"$work/pull-request.patch"
}

# Copies one file of the merged pull request into the folder `copy`, and prints where it is.
# A link is refused, because it could point at a secret, which would then be sent to the model.
copy_merged_file() {
    local path entry
    path=$(realpath --canonicalize-missing --no-symlinks --relative-to="$root" -- "$folder/$1")
    entry=$(git -C "$root" --literal-pathspecs ls-tree "$tree" -- "$path") || entry=""
    [[ $entry == 100* && $(git -C "$root" cat-file -t "$tree:$path") == blob ]] ||
        refuse "With the pull request merged, $1 is not a plain file of this repository." \
            "Give a file's path, from the project's folder. A link or a folder will not do."
    mkdir -p "$(dirname "$copy/$path")"
    git -C "$root" cat-file blob "$tree:$path" >"$copy/$path" || exit 3
    printf '%s' "$copy/$path"
}

# Tests the pull request's prompt against the base's. The job has a model's key, so the pull request
# gives only data: there is no --agent, no Python check, and the settings are the base's.
test_prompt() {
    local arguments=() copy=$work/pull-request folder
    [[ $PROMPT_FILE ]] || refuse "The input prompt is empty." "Give the system prompt's file."
    merge_pull_request
    folder=$(realpath -- "$PROJECT")
    # A repository with the base's history and no files, for --against-ref to read.
    git clone --quiet --shared --no-checkout "$root" "$copy"
    arguments+=("--prompt=$(copy_merged_file "$PROMPT_FILE")")
    [[ ! $TESTS_FILE ]] || arguments+=("--tests=$(copy_merged_file "$TESTS_FILE")")
    [[ ! $TOOLS_FILE ]] || arguments+=("--tools=$(copy_merged_file "$TOOLS_FILE")")
    [[ ! $SPEC_FILE ]] || arguments+=("$(copy_merged_file "$SPEC_FILE")")
    env --chdir="$folder" --unset=GH_TOKEN "$JUDGE_BIN/python" -I "$JUDGE_BIN/failfirst" \
        prompt run "${arguments[@]}" --against-ref "$(git -C "$root" rev-parse HEAD)" \
        --allow-old-failures --out "$run" --format markdown >"$summary"
}

# The status of a prompt run is `failed` in three cases, which a workflow may want to tell apart.
prompt_answer() {
    local is_finished='import json, sys; sys.exit(not json.load(sys.stdin)["prompt"]["comparison"])'
    if ! "$JUDGE_BIN/python" -I -c "$is_finished" <"$run/run.json"; then
        echo unfinished
    elif [[ $answer == failed ]] && ((code == 0)); then
        echo no_new_failure
    else
        echo "$answer"
    fi
}

# Only the run that adding the label starts is accepted. Its event names the commit that the pull
# request had at that moment, so a label that is left on accepts nothing that is pushed later.
label_was_just_added() {
    [[ $ACCEPT_LABEL && $EVENT_ACTION == labeled && ${EVENT_LABEL,,} == "${ACCEPT_LABEL,,}" ]]
}

# Ends the summary of a review with what the label did, or what it could do.
explain_label() {
    [[ $ACCEPT_LABEL ]] || return 0
    if label_was_just_added; then
        ((code != 0)) || printf '\n%s\n' "The label \`$ACCEPT_LABEL\` accepts commit $PULL_HEAD only."
    elif [[ $answer != @(differs|untested|behaviour_changed) ]] || ((code == 0)); then
        return 0
    elif [[ $HAS_LABEL == true ]]; then
        printf '\n%s %s\n' "The label \`$ACCEPT_LABEL\` counts only in the run that adding it starts." \
            "To accept the pull request as it is now, remove the label and add it again."
    else
        printf '\n%s\n' "A maintainer can accept this change by adding the label \`$ACCEPT_LABEL\`."
    fi
}

record() {
    local started=$work/started
    touch "$started"
    "$JUDGE_BIN/python" -I "$JUDGE_BIN/failfirst" record --repo "$PROJECT" --sandbox auto \
        "${install_option[@]}"
    # A record of an earlier environment would otherwise be saved again for ever.
    find "$FAILFIRST_RECORD_DIR" -type f ! -newer "$started" -delete
    echo "### failfirst: The record of what each test uses is up to date." >"$summary"
}

judge() {
    local arguments install_option=()
    case $INSTALL in
    true) install_option=(--install) ;;
    false) ;;
    *) refuse "The input install is neither true nor false." "Give one of the two." ;;
    esac
    [[ ! $ISSUE =~ ^[0-9]+$ ]] || ISSUE=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/issues/$ISSUE
    # Anything else would be read as a file, or as an option.
    [[ $ISSUE =~ ^(https?://|$) ]] ||
        refuse "The input issue is neither a number nor a URL." "Give one of the two."
    case $COMMAND in
    check | review)
        write_patch
        arguments=(--patch "$work/pull-request.patch" ${ISSUE:+--report "$ISSUE"})
        if [[ $COMMAND == review ]] && label_was_just_added; then
            arguments+=(--accept-changed)
        fi
        ;;
    repro)
        [[ $ISSUE ]] || refuse "This event has no issue." "Give its number as the input issue."
        arguments=("$ISSUE")
        ;;
    prompt)
        test_prompt
        return
        ;;
    record)
        record
        return
        ;;
    *) refuse "The input command is not review, check, prompt, repro or record." "Give one." ;;
    esac
    # --sandbox overrules FAILFIRST_SANDBOX=none, under which tests could read the job's secrets.
    "$JUDGE_BIN/python" -I "$JUDGE_BIN/failfirst" "$COMMAND" "${arguments[@]}" --repo "$PROJECT" \
        --sandbox auto "${install_option[@]}" --out "$run" --format markdown >"$summary"
}

# The log quotes tests and reports, and the runner would obey a line of theirs that starts with ::.
mark=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$mark"
set +e
(set -e; judge) 2>&1 | tee "$log"
code=${PIPESTATUS[0]}
set -e
answer=error
if ((code == 0)) && [[ $COMMAND == record ]]; then
    answer=recorded
elif ((code <= 1)) && [[ -s $summary ]]; then
    read_answer='import json, sys; run = json.load(sys.stdin); print(run["verdict"] or run["status"])'
    answer=$("$JUDGE_BIN/python" -I -c "$read_answer" <"$run/run.json")
    [[ $COMMAND != prompt ]] || answer=$(prompt_answer)
    [[ $COMMAND != review ]] || explain_label >>"$summary"
    cat "$summary"
else
    # Indented lines are a code block, whatever they hold.
    {
        printf '### failfirst: No answer.\n\n'
        tail -n 20 "$log" | tr '\r' ' ' | sed -E 's/^(.{0,500}).*/    \1/'
    } >"$summary"
fi
printf '\n::%s::\n' "$mark"

if [[ $COMMAND == review && $answer != error ]]; then
    # failfirst escapes these commands. An error message would not be escaped, so it is not printed.
    "$JUDGE_BIN/python" -I "$JUDGE_BIN/failfirst" show "$run" --format github 2>/dev/null ||
        echo "::warning title=failfirst::The annotations could not be made."
fi

cat "$summary" >>"$GITHUB_STEP_SUMMARY"
# The mark above is in the log by now, so the output ends with another.
end=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
printf 'answer=%s\nrun=%s\nmarkdown<<%s\n%s\n%s\n' \
    "$answer" "$run" "$end" "$(<"$summary")" "$end" >>"$GITHUB_OUTPUT"

is_allowed() {
    ((code == 0)) || [[ " ${ALLOW//[^a-z_]/ } " == *" $answer "* ]]
}
if [[ $answer == error ]] || ! is_allowed; then
    echo "::error title=failfirst::The answer is $answer. The job's summary says why."
    exit 1
fi
