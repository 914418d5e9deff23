apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: gpu.example.com
spec:
  accountID: "123456789012"
  history:
    classes:
      gpu:
        revision: 2
    nodeConfigs:
      gpu: 8e6a924fdbbe70ff
  kopsVersion: 1.37.0
