apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: swap-extend.example.com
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
        swap:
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
            hooks[0][0].before[0]: (hidden) 8e8e
            hooks[0][0].manifest: (hidden) 4c6b
            hooks[0][0].name: (hidden) dc4e
            kopsVersion: 1.36.2
            kubelet.anonymousAuth: "false"
            kubelet.failSwapOn: "false"
            kubelet.featureGates.MemoryQoS: "true"
            kubelet.memorySwapBehavior: LimitedSwap
            kubelet.systemReserved.ephemeral-storage: 8Gi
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
      swap:
        hash: v6/e4e7e0d6f37e
        keeps:
        - uncorrected
    nodeConfigs:
      swap: (hidden)
    nodePools:
      swap:
        hash: v3/8b7a943e523f
        keeps:
        - uncorrected
    patchedGroups:
    - swap
    version: 2
  kopsVersion: 1.36.2
