# The shipped example.
inputs: [examples/ci-agents]
kopsVersion: 1.36.2
