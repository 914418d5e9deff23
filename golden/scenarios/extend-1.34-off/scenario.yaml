# Extend mode with no config, and the flag off.
inputs: [examples/extend]
kopsVersion: 1.34.2
replace: [{old: 1.34.3, new: 1.34.11}]
