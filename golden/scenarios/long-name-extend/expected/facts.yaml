apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
spec:
  accountID: "123456789012"
  history:
    nodeConfigs:
      workers: 38f60ac7503ba019
  kopsVersion: 1.36.2
