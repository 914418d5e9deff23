name: kops-karpenter diff
description: Tell the reviewers of a pull request what it does to their clusters
inputs:
  files:
    description: Files and folders of cluster specs and configs, one on each line. They are rendered at the base and as checked out.
  packages:
    description: A folder of committed packages to compare, in place of files.
  flags:
    description: More flags for diff, one on each line, such as --kops-version=1.36.2.
  base:
    description: The commit or branch to compare with. The default is the commit that the pull request is merged into. A push with no base only builds and caches the program.
  fail-on:
    description: Consequences that fail the step, separated by commas, such as deletes-nodes,rejected.
  comment-key:
    description: Tells this report's comment from that of another use of the action.
    default: default
  token:
    description: The token that writes the comment. Leave it empty for the job summary alone.
    default: ${{ github.token }}
outputs:
  changed:
    description: '"false" if every cluster was compared and none changes, else "true".'
    value: ${{ steps.report.outputs.changed }}
  report:
    description: The path of the Markdown report.
    value: ${{ steps.report.outputs.report }}
# Inputs reach the scripts as environment variables only, so none is ever read as shell.
runs:
  using: composite
  steps:
    - id: source
      name: Identify the source
      shell: bash
      run: '"$GITHUB_ACTION_PATH/hack/action/digest.sh"'
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/kops-karpenter
        key: kops-karpenter-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false
    - if: steps.cache.outputs.cache-hit != 'true'
      name: Build kops-karpenter
      shell: bash
      run: GOWORK=off go build -C "$GITHUB_ACTION_PATH" -buildvcs=false -ldflags='-s -w' -o "$RUNNER_TEMP/kops-karpenter" ./cmd/kops-karpenter
    # Saved here and not after the job, which --fail-on may fail.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/kops-karpenter
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - id: report
      name: Report
      shell: bash
      run: '"$GITHUB_ACTION_PATH/hack/action/report.sh"'
      env:
        KOPS_KARPENTER: ${{ runner.temp }}/kops-karpenter
        FILES: ${{ inputs.files }}
        PACKAGES: ${{ inputs.packages }}
        FLAGS: ${{ inputs.flags }}
        BASE: ${{ inputs.base }}
        FAIL_ON: ${{ inputs.fail-on }}
        COMMENT_KEY: ${{ inputs.comment-key }}
        GH_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        PULL_REQUEST_BASE: ${{ github.event.pull_request.base.sha }}
