# Standalone mode, with the flag off.
inputs: [examples/standalone, golden/inputs/facts.yaml]
kopsVersion: 1.35.2
replace: [{old: 1.34.3, new: 1.35.8}]
interruption: false
