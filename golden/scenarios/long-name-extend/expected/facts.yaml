apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
spec:
  accountID: "123456789012"
  history: {}
  kopsVersion: 1.36.2
