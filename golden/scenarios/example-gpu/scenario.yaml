# The shipped example.
inputs: [examples/gpu]
kopsVersion: 1.37.0
