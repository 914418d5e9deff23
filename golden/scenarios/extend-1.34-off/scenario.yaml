# Extend mode with no config, and the flag off.
inputs: [examples/extend]
kopsVersion: 1.34.2
