apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  labels:
    addon.kops.k8s.io/name: pools.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: swap
spec:
  amiFamily: Custom
  amiSelectorTerms:
  - name: ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260610
    owner: "099720109477"
  associatePublicIPAddress: true
  blockDeviceMappings:
  - deviceName: /dev/sda1
    ebs:
      deleteOnTermination: true
      encrypted: true
      iops: 3000
      throughput: 125
      volumeSize: 128Gi
      volumeType: gp3
    rootVolume: true
  instanceProfile: nodes.swap-standalone.example.com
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
    systemReserved:
      ephemeral-storage: 8Gi
  securityGroupSelectorTerms:
  - tags:
      KubernetesCluster: swap-standalone.example.com
      Name: nodes.swap-standalone.example.com
  subnetSelectorTerms:
  - tags:
      KubernetesCluster: swap-standalone.example.com
      Name: eu-west-1a.swap-standalone.example.com
  - tags:
      KubernetesCluster: swap-standalone.example.com
      Name: eu-west-1b.swap-standalone.example.com
  tags:
    KubernetesCluster: swap-standalone.example.com
    Name: swap.karpenter.swap-standalone.example.com
    k8s.io/cluster-autoscaler/node-template/label/node-role.kubernetes.io/node: ""
    k8s.io/role/node: "1"
    kops.k8s.io/instancegroup: swap
  userData: |-
    #!/bin/bash
    # A stand-in for kops's nodeup script, for review only.
    exit 1
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  labels:
    addon.kops.k8s.io/name: pools.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: swap
spec:
  template:
    metadata:
      labels:
        node-role.kubernetes.io/node: ""
    spec:
      expireAfter: Never
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: swap
      requirements:
      - key: kubernetes.io/os
        operator: In
        values:
        - linux
      - key: kubernetes.io/arch
        operator: In
        values:
        - amd64
      - key: node.kubernetes.io/instance-type
        operator: In
        values:
        - m6i.large
      - key: karpenter.sh/capacity-type
        operator: In
        values:
        - on-demand
      startupTaints:
      - effect: NoSchedule
        key: node.cilium.io/agent-not-ready
