apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  labels:
    addon.kops.k8s.io/name: pools.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: gpu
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
      volumeSize: 200Gi
      volumeType: gp3
    rootVolume: true
  instanceProfile: nodes.gpu.example.com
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
  securityGroupSelectorTerms:
  - tags:
      KubernetesCluster: gpu.example.com
      Name: nodes.gpu.example.com
  subnetSelectorTerms:
  - tags:
      KubernetesCluster: gpu.example.com
      Name: eu-west-1a.gpu.example.com
  - tags:
      KubernetesCluster: gpu.example.com
      Name: eu-west-1b.gpu.example.com
  tags:
    KubernetesCluster: gpu.example.com
    Name: gpu.karpenter.gpu.example.com
    k8s.io/cluster-autoscaler/node-template/label/kops.k8s.io/gpu: "1"
    k8s.io/cluster-autoscaler/node-template/label/node-role.kubernetes.io/node: ""
    k8s.io/cluster-autoscaler/node-template/taint/nvidia.com/gpu: :NoSchedule
    k8s.io/role/node: "1"
    kops.k8s.io/instancegroup: gpu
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
  name: gpu
spec:
  disruption:
    consolidateAfter: 15m
    consolidationPolicy: WhenEmpty
  limits:
    nvidia.com/gpu: "8"
  template:
    metadata:
      labels:
        kops.k8s.io/gpu: "1"
        node-role.kubernetes.io/node: ""
    spec:
      expireAfter: Never
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: gpu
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
        - g5.xlarge
        - g6.2xlarge
        - g6.xlarge
      - key: karpenter.sh/capacity-type
        operator: In
        values:
        - on-demand
      startupTaints:
      - effect: NoSchedule
        key: node.cilium.io/agent-not-ready
      taints:
      - effect: NoSchedule
        key: nvidia.com/gpu
