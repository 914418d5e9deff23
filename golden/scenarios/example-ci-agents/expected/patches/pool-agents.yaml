apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: agents
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: agents
spec:
  disruption:
    budgets:
    - nodes: 100%
      reasons:
      - Empty
    - nodes: 10%
      reasons:
      - Drifted
    consolidateAfter: 2m
    consolidationPolicy: WhenEmpty
  template:
    spec:
      expireAfter: 12h
      startupTaints:
      - effect: NoSchedule
        key: node.cilium.io/agent-not-ready
      terminationGracePeriod: 2h
