apiVersion: apps/v1
kind: Deployment
metadata:
  name: karpenter
  namespace: kube-system
