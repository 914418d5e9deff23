apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: swap
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: swap
