# Standalone mode, with the flag off.
inputs: [examples/standalone, golden/inputs/facts.yaml]
kopsVersion: 1.35.2
interruption: false
