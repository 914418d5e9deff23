apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: gpu.example.com
spec:
  accountID: "123456789012"
  history: {}
  kopsVersion: 1.37.0
