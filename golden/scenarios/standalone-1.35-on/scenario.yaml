# Standalone mode, with the flag on.
inputs: [examples/standalone, golden/inputs/facts.yaml]
kopsVersion: 1.35.2
interruption: true
