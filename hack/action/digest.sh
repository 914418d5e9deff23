#!/usr/bin/env bash
# Gives the action's cache a key: a digest of what the program is built from. A copy of an action has no .git.
set -euo pipefail

cd "$GITHUB_ACTION_PATH"
digest=$(find . \( -name .git -o -path ./golden -o -path ./docs \) -prune -o -type f -print |
	LC_ALL=C sort | git hash-object --no-filters --stdin-paths | git hash-object --stdin)
echo "digest=$digest" >>"$GITHUB_OUTPUT"
