# Extend mode with no config, and the flag on.
inputs: [examples/extend]
kopsVersion: 1.36.2
interruption: true
