# An IPv6-only cluster.
inputs: [examples/standalone, golden/inputs/facts.yaml]
kopsVersion: 1.37.0
replace:
- old: 100.64.0.0/10
  new: "::/0"
- old: "type: Public, cidr"
  new: "type: Public, ipv6CIDR: '/64#1', cidr"
