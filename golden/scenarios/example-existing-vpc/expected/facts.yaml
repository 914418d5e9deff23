apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: vpc.example.com
spec:
  accountID: "123456789012"
  history:
    kopsSpec:
      cluster:
        api.loadBalancer.class: Network
        api.loadBalancer.type: Public
        networking.networkCIDR: 10.20.0.0/16
        networking.networkID: (hidden) 54e5
        networking.subnets[0].egress: External
        networking.subnets[0].id: subnet-0aaaaaaaaaaaaaaa1
        networking.subnets[0].name: private-a
        networking.subnets[0].type: Private
        networking.subnets[0].zone: eu-west-1a
        networking.subnets[1].egress: External
        networking.subnets[1].id: subnet-0bbbbbbbbbbbbbbb2
        networking.subnets[1].name: private-b
        networking.subnets[1].type: Private
        networking.subnets[1].zone: eu-west-1b
        networking.subnets[2].id: subnet-0ccccccccccccccc3
        networking.subnets[2].name: utility-a
        networking.subnets[2].type: Utility
        networking.subnets[2].zone: eu-west-1a
      groups:
        workers:
          mayReplace:
            networking.nonMasqueradeCIDR: 10.20.0.0/16
          replaces:
            clusterDNSDomain: cluster.local
            defaultMachineType: m6i.xlarge
            kopsVersion: 1.37.0
            kubelet.anonymousAuth: "false"
            kubelet.taints: karpenter.sh/unregistered=:NoExecute
            kubernetesVersion: 1.34.3
            networking.amazonVPC: '{}'
            nodeLabels.node-role.kubernetes.io/node: ""
            updatePolicy: automatic
            usesNoneDNS: "true"
      version: 1
    nodeClasses:
      workers: {}
    nodeConfigs:
      workers: 3462b91a9e8b0d78
    nodePools:
      workers: {}
    version: 2
  kopsVersion: 1.37.0
