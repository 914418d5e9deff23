# The shipped example: pools of ours beside those of kops.
inputs: [examples/fleet]
cluster: dev.example.com
kopsVersion: 1.36.2
