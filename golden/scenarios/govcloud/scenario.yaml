# The partition aws-us-gov.
inputs: [examples/standalone, golden/inputs/facts.yaml]
kopsVersion: 1.37.0
replace:
- old: eu-west-1
  new: us-gov-west-1
