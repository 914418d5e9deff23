apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: extend.example.com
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
            kopsVersion: 1.37.0
            kubelet.anonymousAuth: "false"
            kubernetesVersion: 1.37.0
            networking.calico: '{}'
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
    nodeConfigs:
      workers: b03878a4ab3e0393
    version: 2
  kopsVersion: 1.37.0
