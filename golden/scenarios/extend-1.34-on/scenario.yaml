# Extend mode with no config, and the flag on.
inputs: [examples/extend]
kopsVersion: 1.34.2
replace: [{old: 1.34.3, new: 1.34.11}]
interruption: true
