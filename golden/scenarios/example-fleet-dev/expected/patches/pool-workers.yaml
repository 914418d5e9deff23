apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: workers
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
  name: workers
spec:
  disruption:
    consolidateAfter: 5m
  limits:
    cpu: "0"
  template:
    spec:
      startupTaints:
      - effect: NoSchedule
        key: node.cilium.io/agent-not-ready
      terminationGracePeriod: 24h
