apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: agents
spec:
  kubelet:
    evictionHard:
      imagefs.available: 10%
      imagefs.inodesFree: 5%
      memory.available: 100Mi
      nodefs.available: 10%
      nodefs.inodesFree: 5%
    kubeReserved:
      cpu: "0"
      ephemeral-storage: "0"
      memory: "0"
    maxPods: 110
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
