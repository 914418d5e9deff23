# The shipped example.
inputs: [examples/swap/standalone]
kopsVersion: 1.37.0
