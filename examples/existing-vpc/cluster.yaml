# Standalone mode in a VPC that kops did not make. The pool selects its subnets by id.
apiVersion: kops.k8s.io/v1alpha2
kind: Cluster
metadata:
  name: vpc.example.com
spec:
  cloudProvider: aws
  configBase: s3://example-state/vpc.example.com
  kubernetesVersion: 1.34.3
  iam:
    useServiceAccountExternalPermissions: true
  serviceAccountIssuerDiscovery:
    discoveryStore: s3://example-discovery/vpc.example.com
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
    amazonvpc: {}
  nonMasqueradeCIDR: 10.20.0.0/16
  networkID: vpc-0a1b2c3d4e5f60718
  networkCIDR: 10.20.0.0/16
  subnets:
  - {name: private-a, zone: eu-west-1a, type: Private, id: subnet-0aaaaaaaaaaaaaaa1, egress: External}
  - {name: private-b, zone: eu-west-1b, type: Private, id: subnet-0bbbbbbbbbbbbbbb2, egress: External}
  - {name: utility-a, zone: eu-west-1a, type: Utility, id: subnet-0ccccccccccccccc3}
  topology:
    dns: {type: None}
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane
  labels:
    kops.k8s.io/cluster: vpc.example.com
spec:
  role: Master
  image: ubuntu/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260610
  machineType: m6i.large
  minSize: 1
  maxSize: 1
  subnets: [private-a]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: workers
  labels:
    kops.k8s.io/cluster: vpc.example.com
spec:
  role: Node
  minSize: 0
  maxSize: 0
  taints:
  - karpenter.sh/unregistered=:NoExecute
  image: ubuntu/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260610
  machineType: m6i.xlarge
  subnets: [private-a, private-b]
  additionalSecurityGroups: [sg-0ddddddddddddddd4]
