apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
metadata:
  name: test.example.com
spec:
  nodePools:
    batch:
      imported:
        until: DIGEST
        userData: &default-user-data |
          @NODEUP_SCRIPT@
        without:
        - nodePool.template.metadata.labels["node-role.kubernetes.io/node"]
        - nodePool.template.spec.startupTaints
        - nodeClass.blockDeviceMappings
        - nodeClass.kubelet
        - nodeClass.tags.Name
        - nodeClass.tags["k8s.io/cluster-autoscaler/node-template/label/node-role.kubernetes.io/node"]
        - nodeClass.tags["k8s.io/role/node"]
      instanceGroup: workers
      nodeClass: &default-class
        associatePublicIPAddress: null
        subnetSelectorTerms:
        - {tags: {KubernetesCluster: test.example.com}}
      nodeClassName: default
      nodePool:
        disruption:
          consolidateAfter: 5m
        template:
          metadata:
            labels:
              team: batch
          spec:
            requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
            - {key: kubernetes.io/arch, operator: Exists}
            - {key: kubernetes.io/os, operator: Exists}
            - {key: node.kubernetes.io/instance-type, operator: Exists}
            taints:
            - {effect: NoSchedule, key: batch}
    general:
      imported:
        until: DIGEST
        userData: *default-user-data
        without:
        - nodePool.template.metadata
        - nodePool.template.spec.startupTaints
        - nodeClass.blockDeviceMappings
        - nodeClass.kubelet
        - nodeClass.tags.Name
        - nodeClass.tags["k8s.io/cluster-autoscaler/node-template/label/node-role.kubernetes.io/node"]
        - nodeClass.tags["k8s.io/role/node"]
      instanceGroup: workers
      nodeClass: *default-class
      nodeClassName: default
      nodePool:
        limits:
          cpu: "100"
        template:
          spec:
            expireAfter: 720h
            requirements:
            - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m]}
            - {key: karpenter.sh/capacity-type, operator: Exists}
            - {key: kubernetes.io/arch, operator: Exists}
            - {key: kubernetes.io/os, operator: Exists}
