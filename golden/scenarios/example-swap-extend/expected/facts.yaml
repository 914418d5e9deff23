apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: swap-extend.example.com
spec:
  accountID: "123456789012"
  history:
    nodeConfigs:
      swap: 64b8013824f6255b
    patchedGroups:
    - swap
  kopsVersion: 1.36.2
