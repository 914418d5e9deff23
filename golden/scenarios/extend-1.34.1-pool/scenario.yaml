# A whole pool for Karpenter 1.8, and the action that this kops omits.
inputs: [examples/extend, golden/inputs/facts.yaml]
kopsVersion: 1.34.1
replace: [{old: 1.34.3, new: 1.34.11}]
interruption: true
config:
  nodePools:
    workers:
      nodePool:
        weight: 10
        template: {spec: {terminationGracePeriod: 24h}}
