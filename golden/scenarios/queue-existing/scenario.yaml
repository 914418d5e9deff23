# A queue of the user's, by URL.
inputs: [examples/extend]
kopsVersion: 1.36.2
interruption: true
config:
  interruption:
    queue:
      existing: https://sqs.eu-west-1.amazonaws.com/123456789012/interruptions
