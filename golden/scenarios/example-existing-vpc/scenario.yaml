# The shipped example.
inputs: [examples/existing-vpc]
kopsVersion: 1.37.0
