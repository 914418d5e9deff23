apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
metadata:
  name: extend.example.com
spec:
  interruption:
    enabled: true
    queue:
      existing: https://sqs.eu-west-1.amazonaws.com/123456789012/interruptions
