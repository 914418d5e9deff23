apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: swap-standalone.example.com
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
          mayReplace:
            networking.nonMasqueradeCIDR: 100.64.0.0/10
          replaces:
            clusterDNSDomain: cluster.local
            hooks[0][0].before[0]: (hidden) 8e8e
            hooks[0][0].manifest: (hidden) 4c6b
            hooks[0][0].name: (hidden) dc4e
            kopsVersion: 1.37.0
            kubelet.anonymousAuth: "false"
            kubelet.failSwapOn: "false"
            kubelet.featureGates.MemoryQoS: "true"
            kubelet.memorySwapBehavior: LimitedSwap
            kubelet.systemReserved.ephemeral-storage: 8Gi
            kubelet.taints: karpenter.sh/unregistered=:NoExecute
            kubernetesVersion: 1.34.3
            networking.cilium: '{}'
            nodeLabels.node-role.kubernetes.io/node: ""
            updatePolicy: automatic
            usesNoneDNS: "true"
      version: 1
    nodeClasses:
      swap: {}
    nodeConfigs:
      swap: (hidden)
    nodePools:
      swap: {}
    version: 2
  kopsVersion: 1.37.0
