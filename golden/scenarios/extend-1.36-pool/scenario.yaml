# The same config, as patches to the pool that kops makes.
inputs: [examples/extend, golden/inputs/facts.yaml]
kopsVersion: 1.36.2
replace: [{old: 1.34.3, new: 1.36.4}]
interruption: true
config:
  nodePools:
    workers:
      nodePool:
        weight: 10
        template: {spec: {terminationGracePeriod: 24h}}
