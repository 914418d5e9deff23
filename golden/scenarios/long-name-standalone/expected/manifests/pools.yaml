apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  labels:
    addon.kops.k8s.io/name: pools.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: workers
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
  instanceProfile: nodes.a-cluster-with-a-very-long-name.in-the-platform-eng-al4tg0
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
      KubernetesCluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
      Name: nodes.a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
  subnetSelectorTerms:
  - tags:
      KubernetesCluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
      Name: eu-west-1a.a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
  - tags:
      KubernetesCluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
      Name: eu-west-1b.a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
  tags:
    KubernetesCluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
    Name: workers.karpenter.a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
    k8s.io/cluster-autoscaler/node-template/label/node-role.kubernetes.io/node: ""
    k8s.io/role/node: "1"
    kops.k8s.io/instancegroup: workers
  userData: |-
    #!/bin/bash
    echo "== nodeup: the script that kops wrote for this group =="
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  labels:
    addon.kops.k8s.io/name: pools.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: workers
spec:
  disruption:
    consolidateAfter: 5m
  limits:
    cpu: "200"
  template:
    metadata:
      labels:
        node-role.kubernetes.io/node: ""
    spec:
      expireAfter: Never
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: workers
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
