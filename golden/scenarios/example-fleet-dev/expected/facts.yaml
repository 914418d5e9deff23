apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: dev.example.com
spec:
  accountID: "123456789012"
  history:
    kopsSpec:
      cluster:
        api.loadBalancer.class: Network
        api.loadBalancer.type: Public
        networking.networkCIDR: 10.20.0.0/16
        networking.subnets[0].cidr: 10.20.0.0/18
        networking.subnets[0].name: eu-west-1a
        networking.subnets[0].type: Public
        networking.subnets[0].zone: eu-west-1a
        networking.subnets[1].cidr: 10.20.64.0/18
        networking.subnets[1].name: eu-west-1b
        networking.subnets[1].type: Public
        networking.subnets[1].zone: eu-west-1b
      groups:
        gpu:
          allows:
            capacityTypes:
            - on-demand
            machineTypes:
            - g6.xlarge
            subnets:
            - eu-west-1a
            - eu-west-1b
          mayReplace:
            containerd.nvidiaGPU.enabled: "true"
            image: ubuntu/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260610
            manager: Karpenter
            networking.nonMasqueradeCIDR: 100.64.0.0/10
            nvidiaGPU.enabled: "true"
            nvidiaGPU.package: (hidden) 0daf
          replaces:
            associatePublicIP: "true"
            clusterDNSDomain: cluster.local
            kopsVersion: 1.36.2
            kubelet.anonymousAuth: "false"
            kubelet.taints: karpenter.sh/unregistered=:NoExecute
            kubernetesVersion: 1.34.3
            networking.cilium: '{}'
            nodeLabels.kops.k8s.io/gpu: "1"
            nodeLabels.node-role.kubernetes.io/node: ""
            rootVolume.deleteOnTermination: "true"
            rootVolume.encrypted: "true"
            rootVolume.iops: "3000"
            rootVolume.throughput: "125"
            rootVolume.volumeSize: 128Gi
            rootVolume.volumeType: gp3
            updatePolicy: automatic
            usesNoneDNS: "true"
        workers:
          allows:
            capacityTypes:
            - on-demand
            machineTypes:
            - m6i.large
            subnets:
            - eu-west-1a
            - eu-west-1b
          mayReplace:
            image: ubuntu/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260610
            manager: Karpenter
            networking.nonMasqueradeCIDR: 100.64.0.0/10
          replaces:
            associatePublicIP: "true"
            clusterDNSDomain: cluster.local
            kopsVersion: 1.36.2
            kubelet.anonymousAuth: "false"
            kubelet.taints: karpenter.sh/unregistered=:NoExecute
            kubernetesVersion: 1.34.3
            networking.cilium: '{}'
            nodeLabels.node-role.kubernetes.io/node: ""
            rootVolume.deleteOnTermination: "true"
            rootVolume.encrypted: "true"
            rootVolume.iops: "3000"
            rootVolume.throughput: "125"
            rootVolume.volumeSize: 128Gi
            rootVolume.volumeType: gp3
            updatePolicy: automatic
            usesNoneDNS: "true"
      version: 1
    nodeClasses:
      gpu:
        hash: v6/e4e7e0d6f37e
        keeps:
        - uncorrected
      spot: {}
      workers:
        hash: v6/e4e7e0d6f37e
        keeps:
        - uncorrected
    nodeConfigs:
      gpu: 4d28756e52b91b8e
      workers: a981e3aa4a72b1d1
    nodePools:
      ci: {}
      gpu:
        hash: v3/8b7a943e523f
        keeps:
        - uncorrected
      spot: {}
      team-a: {}
      team-b: {}
      team-c: {}
      team-d: {}
      team-e: {}
      workers:
        hash: v3/8b7a943e523f
        keeps:
        - uncorrected
    patchedGroups:
    - gpu
    - workers
    poolsBesideKops: true
    version: 2
  kopsVersion: 1.36.2
