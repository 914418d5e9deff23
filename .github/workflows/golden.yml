name: Golden diff
on:
  pull_request:
    # Not only golden/: a pull request that takes its change there back must have its comment updated.
    types: [opened, synchronize, reopened]
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: golden-diff-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  report:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: ./
        with:
          packages: golden
          comment-key: golden
