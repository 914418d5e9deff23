# Extend mode: kops runs Karpenter, and makes a pool for each of the two groups.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: dev.example.com
spec:
  cloudProvider: aws
  configBase: s3://example-state/dev.example.com
  kubernetesVersion: 1.34.3
  karpenter:
    enabled: true
  iam:
    useServiceAccountExternalPermissions: true
  serviceAccountIssuerDiscovery:
    discoveryStore: s3://example-discovery/dev.example.com
    enableAWSOIDCProvider: true
  api:
    loadBalancer: {class: Network, type: Public}
  authorization:
    rbac: {}
  etcdClusters:
  - name: main
    etcdMembers: [{name: a, instanceGroup: control-plane}]
  - name: events
    etcdMembers: [{name: a, instanceGroup: control-plane}]
  kubelet:
    anonymousAuth: false
  networking:
    cilium: {}
  nonMasqueradeCIDR: 100.64.0.0/10
  networkCIDR: 10.20.0.0/16
  subnets:
  - {name: eu-west-1a, zone: eu-west-1a, type: Public, cidr: 10.20.0.0/18}
  - {name: eu-west-1b, zone: eu-west-1b, type: Public, cidr: 10.20.64.0/18}
  topology:
    dns: {type: None}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane
  labels:
    kops.k8s.io/cluster: dev.example.com
spec:
  role: Master
  image: ubuntu/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260610
  machineType: m6i.large
  minSize: 1
  maxSize: 1
  subnets: [eu-west-1a]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: workers
  labels:
    kops.k8s.io/cluster: dev.example.com
spec:
  role: Node
  manager: Karpenter
  kubelet:
    taints: ["karpenter.sh/unregistered=:NoExecute"]
  image: ubuntu/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260610
  machineType: m6i.large
  subnets: [eu-west-1a, eu-west-1b]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: gpu
  labels:
    kops.k8s.io/cluster: dev.example.com
spec:
  role: Node
  manager: Karpenter
  kubelet:
    taints: ["karpenter.sh/unregistered=:NoExecute"]
  image: ubuntu/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260610
  machineType: g6.xlarge
  containerd:
    nvidiaGPU:
      enabled: true
  subnets: [eu-west-1a, eu-west-1b]
