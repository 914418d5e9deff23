apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: extend.example.com
spec:
  accountID: "123456789012"
  history:
    nodeConfigs:
      workers: f5cda086a41cf0af
  kopsVersion: 1.37.0
