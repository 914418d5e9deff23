apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: spot.example.com
spec:
  accountID: "123456789012"
  history:
    classes:
      workers:
        revision: 2
    nodeConfigs:
      workers: 3462b91a9e8b0d78
  kopsVersion: 1.37.0
