# The shipped example.
inputs: [examples/spot]
kopsVersion: 1.37.0
