apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  labels:
    addon.kops.k8s.io/name: added-pools.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: ci
spec:
  disruption:
    consolidateAfter: 2m
    consolidationPolicy: WhenEmpty
  template:
    metadata:
      labels:
        example.com/workload: ci
        node-role.kubernetes.io/node: ""
    spec:
      expireAfter: Never
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: workers
      requirements:
      - key: karpenter.k8s.aws/instance-family
        operator: In
        values:
        - c6i
        - c6a
        - c7i
      - key: kubernetes.io/os
        operator: In
        values:
        - linux
      - key: kubernetes.io/arch
        operator: In
        values:
        - amd64
      - key: karpenter.sh/capacity-type
        operator: In
        values:
        - on-demand
      startupTaints:
      - effect: NoSchedule
        key: node.cilium.io/agent-not-ready
      taints:
      - effect: NoSchedule
        key: example.com/workload
        value: ci
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  labels:
    addon.kops.k8s.io/name: added-pools.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: spot
spec:
  amiFamily: Custom
  amiSelectorTerms:
  - name: ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260610
    owner: "099720109477"
  - name: ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-arm64-server-20260610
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
  instanceProfile: nodes.dev.example.com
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
      KubernetesCluster: dev.example.com
      Name: nodes.dev.example.com
  subnetSelectorTerms:
  - tags:
      KubernetesCluster: dev.example.com
      Name: eu-west-1a.dev.example.com
  - tags:
      KubernetesCluster: dev.example.com
      Name: eu-west-1b.dev.example.com
  tags:
    KubernetesCluster: dev.example.com
    Name: workers.dev.example.com
    k8s.io/cluster-autoscaler/node-template/label/node-role.kubernetes.io/node: ""
    k8s.io/role/node: "1"
    kops.k8s.io/instancegroup: workers
  userData: |-
    #!/bin/bash
    # A stand-in for kops's nodeup script, for review only.
    exit 1
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  labels:
    addon.kops.k8s.io/name: added-pools.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: spot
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
        name: spot
      requirements:
      - key: karpenter.sh/capacity-type
        operator: In
        values:
        - spot
        - on-demand
      - key: kubernetes.io/arch
        operator: In
        values:
        - amd64
        - arm64
      - key: karpenter.k8s.aws/instance-category
        operator: In
        values:
        - c
        - m
        - r
      - key: kubernetes.io/os
        operator: In
        values:
        - linux
      startupTaints:
      - effect: NoSchedule
        key: node.cilium.io/agent-not-ready
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  labels:
    addon.kops.k8s.io/name: added-pools.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: team-a
spec:
  disruption:
    consolidateAfter: 5m
  template:
    metadata:
      labels:
        example.com/team: a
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
      taints:
      - effect: NoSchedule
        key: example.com/team
        value: a
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  labels:
    addon.kops.k8s.io/name: added-pools.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: team-b
spec:
  disruption:
    consolidateAfter: 5m
  template:
    metadata:
      labels:
        example.com/team: b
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
      taints:
      - effect: NoSchedule
        key: example.com/team
        value: b
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  labels:
    addon.kops.k8s.io/name: added-pools.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: team-c
spec:
  disruption:
    consolidateAfter: 5m
  template:
    metadata:
      labels:
        example.com/team: c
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
      taints:
      - effect: NoSchedule
        key: example.com/team
        value: c
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  labels:
    addon.kops.k8s.io/name: added-pools.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: team-d
spec:
  disruption:
    consolidateAfter: 5m
  template:
    metadata:
      labels:
        example.com/team: d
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
      taints:
      - effect: NoSchedule
        key: example.com/team
        value: d
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  labels:
    addon.kops.k8s.io/name: added-pools.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: team-e
spec:
  disruption:
    consolidateAfter: 5m
  template:
    metadata:
      labels:
        example.com/team: e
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
      taints:
      - effect: NoSchedule
        key: example.com/team
        value: e
