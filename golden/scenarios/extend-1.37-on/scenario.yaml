# Extend mode with no config, and the flag on.
showsTerraform: true
inputs: [examples/extend]
kopsVersion: 1.37.0
replace: [{old: 1.34.3, new: 1.37.0}]
interruption: true
