# Three control-plane nodes.
inputs: [examples/standalone, golden/inputs/facts.yaml, golden/inputs/control-plane.yaml]
kopsVersion: 1.37.0
