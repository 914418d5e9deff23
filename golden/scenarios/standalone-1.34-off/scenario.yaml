# Standalone mode, with the flag off.
inputs: [examples/standalone, golden/inputs/facts.yaml]
kopsVersion: 1.34.2
interruption: false
