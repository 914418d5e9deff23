apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: extend.example.com
spec:
  accountID: "123456789012"
  history:
    nodeConfigs:
      workers: b03878a4ab3e0393
  kopsVersion: 1.37.0
