# The partition aws-cn.
inputs: [examples/standalone, golden/inputs/facts.yaml]
kopsVersion: 1.37.0
replace:
- old: eu-west-1
  new: cn-north-1
