apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: ci.example.com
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
        agents:
          allows:
            capacityTypes:
            - on-demand
            machineTypes:
            - c6a.4xlarge
            - c6i.4xlarge
            - c7i.4xlarge
            subnets:
            - eu-west-1a
            - eu-west-1b
          maxSize: 40
          mayReplace:
            image: ubuntu/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260610
            manager: Karpenter
            networking.nonMasqueradeCIDR: 100.64.0.0/10
          replaces:
            associatePublicIP: "true"
            clusterDNSDomain: cluster.local
            kopsVersion: 1.36.2
            kubelet.anonymousAuth: "false"
            kubelet.taints: example.com/workload=ci:NoSchedule
            kubernetesVersion: 1.34.3
            networking.cilium: '{}'
            nodeLabels.example.com/workload: ci
            nodeLabels.node-role.kubernetes.io/node: ""
            rootVolume.deleteOnTermination: "true"
            rootVolume.encrypted: "true"
            rootVolume.iops: "3000"
            rootVolume.throughput: "125"
            rootVolume.volumeSize: 300Gi
            rootVolume.volumeType: gp3
            taints: example.com/workload=ci:NoSchedule
            updatePolicy: automatic
            usesNoneDNS: "true"
      version: 1
    nodeClasses:
      agents:
        hash: v6/e4e7e0d6f37e
        keeps:
        - uncorrected
    nodeConfigs:
      agents: 6d6def2a4bcd677d
    nodePools:
      agents:
        hash: v3/e3f69d9de166
    patchedGroups:
    - agents
    version: 2
  kopsVersion: 1.36.2
