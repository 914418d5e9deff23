apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
metadata:
  name: extend.example.com
spec:
  interruption:
    enabled: true
