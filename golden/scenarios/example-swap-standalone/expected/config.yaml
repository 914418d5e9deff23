apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
metadata:
  name: swap-standalone.example.com
spec:
  interruption:
    enabled: true
  nodePools:
    swap: {}
