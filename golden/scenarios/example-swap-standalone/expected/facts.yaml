apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: swap-standalone.example.com
spec:
  accountID: "123456789012"
  history:
    classes:
      swap:
        revision: 2
    nodeConfigs:
      swap: 4e2fec16b21ef82b
  kopsVersion: 1.37.0
