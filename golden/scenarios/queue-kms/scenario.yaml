# A customer key.
showsTerraform: true
inputs: [examples/extend]
kopsVersion: 1.36.2
interruption: true
config:
  interruption:
    queue:
      kmsKeyARN: arn:aws:kms:eu-west-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab
