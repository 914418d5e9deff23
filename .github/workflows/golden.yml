name: Golden diff
# With no filter on paths, so that the comment is updated when a pull request takes its change to golden/ back.
# The run on main fills the cache that all pull requests share.
on:
  pull_request:
  push:
    branches: [main]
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
