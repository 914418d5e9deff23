# Every name has to be shortened.
inputs: [examples/standalone, golden/inputs/facts.yaml]
kopsVersion: 1.37.0
replace:
- old: standalone.example.com
  new: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
