apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: swap-extend.example.com
spec:
  accountID: "123456789012"
  history:
    patchedGroups:
    - swap
  kopsVersion: 1.36.2
