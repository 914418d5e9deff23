apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: workers
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: workers
spec:
  disruption:
    consolidateAfter: 5m
  limits:
    cpu: "0"
