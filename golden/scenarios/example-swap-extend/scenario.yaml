# The shipped example.
inputs: [examples/swap/extend]
kopsVersion: 1.36.2
