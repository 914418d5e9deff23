# Standalone mode, with the flag off.
inputs: [examples/standalone, golden/inputs/facts.yaml]
kopsVersion: 1.36.2
interruption: false
