# Standalone mode, with the flag on.
inputs: [examples/standalone, golden/inputs/facts.yaml]
kopsVersion: 1.34.2
interruption: true
