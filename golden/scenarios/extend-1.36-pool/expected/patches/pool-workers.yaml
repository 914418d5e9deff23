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
  template:
    spec:
      expireAfter: Never
      terminationGracePeriod: 24h
  weight: 10
