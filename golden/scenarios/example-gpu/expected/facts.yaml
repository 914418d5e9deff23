apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: gpu.example.com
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
          mayReplace:
            containerd.nvidiaGPU.enabled: "true"
            networking.nonMasqueradeCIDR: 100.64.0.0/10
            nvidiaGPU.enabled: "true"
            nvidiaGPU.package: (hidden) 0daf
          replaces:
            clusterDNSDomain: cluster.local
            kopsVersion: 1.37.0
            kubelet.anonymousAuth: "false"
            kubelet.taints: karpenter.sh/unregistered=:NoExecute
            kubernetesVersion: 1.34.3
            networking.cilium: '{}'
            nodeLabels.kops.k8s.io/gpu: "1"
            nodeLabels.node-role.kubernetes.io/node: ""
            updatePolicy: automatic
            usesNoneDNS: "true"
      version: 1
    nodeClasses:
      gpu: {}
    nodeConfigs:
      gpu: 8e6a924fdbbe70ff
    nodePools:
      gpu: {}
    version: 2
  kopsVersion: 1.37.0
