#!/usr/bin/env bash
# Runs diff for the GitHub Action, and puts the report in the job summary and in one comment.
# action.yml sets the variables.
set -euo pipefail

fail() {
	echo "::error::$1"
	exit 1
}

# base_commit prints the commit to compare with, and fetches it if the checkout lacks it.
base_commit() {
	local base=$BASE depth=()
	# GitHub checks out a merge, whose first parent can be newer than the base that the event names.
	if [[ -z $base && $GITHUB_EVENT_NAME == pull_request && $(git rev-parse HEAD) == "$GITHUB_SHA" ]]; then
		base=$(git cat-file commit HEAD | awk '$1 == "parent" && !seen++ { print $2 }')
	fi
	base=${base:-$PULL_REQUEST_BASE}
	[[ -n $base && $base != -* && $base != *:* ]] || return 1
	git rev-parse --quiet --verify "$base^{commit}" && return
	if [[ $(git rev-parse --is-shallow-repository) == true ]]; then
		depth=(--depth=1)
	fi
	git fetch --quiet --no-tags ${depth[@]+"${depth[@]}"} origin "$base" && git rev-parse 'FETCH_HEAD^{commit}'
}

# add_lines adds each line of a text to the arguments, after a prefix.
add_lines() {
	local line
	while read -r line; do
		[[ -z $line ]] || args+=("$1$line")
	done <<<"$2"
}

# comment updates our comment. It adds one only if there is something to say.
comment() {
	local issues="repos/$GITHUB_REPOSITORY/issues" marker="<!-- kops-karpenter diff: $COMMENT_KEY -->" login ids
	printf '%s\n\n' "$marker" | cat - "$report" >"$report.comment"
	# Anyone can post the marker, so the author must be us too. The token of a workflow or an app has no user.
	login=$(gh api user --jq .login 2>/dev/null) || login=
	ids=$(MARKER=$marker LOGIN=$login gh api --paginate "$issues/$PULL_REQUEST/comments" --jq '.[]
		| select(if env.LOGIN == "" then .user.type == "Bot" else .user.login == env.LOGIN end)
		| select(.body | startswith(env.MARKER)) | .id') || return
	if [[ -n $ids ]]; then
		gh api --silent --method PATCH "$issues/comments/${ids%%$'\n'*}" --field "body=@$report.comment"
	elif [[ $changed == true ]]; then
		gh api --silent --method POST "$issues/$PULL_REQUEST/comments" --field "body=@$report.comment"
	fi
}

[[ -n $FILES$PACKAGES && (-z $FILES || -z $PACKAGES) ]] || fail "set either files or packages"
[[ $COMMENT_KEY =~ ^[A-Za-z0-9_./-]{1,100}$ ]] || fail "comment-key takes letters, digits and _./- only"
# GitHub lets a pull request use the default branch's cache, and never another pull request's. So a run there is for the build alone.
if [[ -z $BASE && ($GITHUB_EVENT_NAME == push || $GITHUB_EVENT_NAME == schedule) ]]; then
	echo "There is no base to compare with. kops-karpenter is built, and cached for pull requests."
	exit 0
fi
commit=$(base_commit) || fail "cannot find the base commit: set base, or check out with fetch-depth: 2"

args=(diff --base="$commit")
add_lines --filename= "$FILES"
add_lines --fail-on= "$FAIL_ON"
add_lines "" "$FLAGS"
args+=(--output=markdown --)
add_lines "" "$PACKAGES"

# Errors quote the pull request's text, which the runner must not take for commands.
report=$(mktemp "$RUNNER_TEMP/kops-karpenter-diff.XXXXXXXXXX")
resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
status=0
echo "::stop-commands::$resume"
"$KOPS_KARPENTER" "${args[@]}" >"$report" 2>"$report.log" </dev/null || status=$?
cat "$report.log"
echo "::$resume::"

# An earlier report must not stand as if it were this commit's.
[[ -s $report ]] || echo "### The clusters could not be compared. The job's log says why." >"$report"
changed=true
if [[ $status == 0 && $(head -n 1 "$report") == "### No changes"* ]]; then
	changed=false
fi
cat "$report" >>"$GITHUB_STEP_SUMMARY"
printf 'changed=%s\nreport=%s\n' "$changed" "$report" >>"$GITHUB_OUTPUT"

if [[ -n $PULL_REQUEST && -n $GH_TOKEN ]] && ! comment; then
	echo "::warning::No comment was written, and the report is in the job summary. The token needs pull-requests: write, which a fork's never has."
fi
if [[ $status == 2 ]]; then
	echo "::error::The change has a consequence that fails this check. The report is in the job summary."
fi
exit "$status"
