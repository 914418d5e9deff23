# A dead-letter queue.
showsTerraform: true
inputs: [examples/extend]
kopsVersion: 1.36.2
interruption: true
config:
  interruption:
    queue:
      deadLetter: true
