version: "2"
run:
  build-tags: [e2e]
  timeout: 45m
linters:
  enable: [copyloopvar, errorlint, misspell, nilerr, revive, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
