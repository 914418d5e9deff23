# Standalone mode: kops runs no Karpenter, and a group of size 0 lends its node configuration to a pool.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: spot.example.com
spec:
  cloudProvider: aws
  configBase: s3://example-state/spot.example.com
  kubernetesVersion: 1.34.3
  iam:
    useServiceAccountExternalPermissions: true
  serviceAccountIssuerDiscovery:
    discoveryStore: s3://example-discovery/spot.example.com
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
    kops.k8s.io/cluster: spot.example.com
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
    kops.k8s.io/cluster: spot.example.com
spec:
  role: Node
  minSize: 0
  maxSize: 0
  taints:
  - karpenter.sh/unregistered=:NoExecute
  image: ubuntu/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260610
  machineType: m6i.xlarge
  mixedInstancesPolicy:
    # Karpenter replaces spot with cheaper spot only when it has 15 cheaper types to choose from.
    instances: [
      c6a.xlarge, c6i.xlarge, c7i.xlarge, m5.xlarge, m6a.xlarge, m6i.xlarge, m7i.xlarge, r6a.xlarge, r6i.xlarge,
      c6a.2xlarge, c6i.2xlarge, c7i.2xlarge, m5.2xlarge, m6a.2xlarge, m6i.2xlarge, m7i.2xlarge, r6a.2xlarge, r6i.2xlarge]
    # Spot first, and on-demand when there is none.
    onDemandAboveBase: 0
  subnets: [eu-west-1a, eu-west-1b]
