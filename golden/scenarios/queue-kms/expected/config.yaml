apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
metadata:
  name: extend.example.com
spec:
  interruption:
    enabled: true
    queue:
      kmsKeyARN: arn:aws:kms:eu-west-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab
