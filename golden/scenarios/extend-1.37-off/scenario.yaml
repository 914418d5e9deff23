# Extend mode with no config, and the flag off.
inputs: [examples/extend]
kopsVersion: 1.37.0
