# Standalone mode, with the flag on.
inputs: [examples/standalone, golden/inputs/facts.yaml]
kopsVersion: 1.36.2
replace: [{old: 1.34.3, new: 1.36.4}]
interruption: true
