# Every name has to be shortened.
inputs: [examples/extend]
kopsVersion: 1.36.2
interruption: true
replace:
- old: extend.example.com
  new: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
