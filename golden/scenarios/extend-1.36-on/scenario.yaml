# Extend mode with no config, and the flag on.
inputs: [examples/extend]
kopsVersion: 1.36.2
replace: [{old: 1.34.3, new: 1.36.4}]
interruption: true
