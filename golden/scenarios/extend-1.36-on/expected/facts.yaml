apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: extend.example.com
spec:
  accountID: "123456789012"
  history:
    nodeConfigs:
      workers: e828a94dce27bb70
  kopsVersion: 1.36.2
