# yaml-language-server: $schema=../../docs/config.schema.json
# Three clusters with eight pools each. This first config has no name, so it is for all of them.
apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
spec:
  interruption:
    enabled: true
  nodePoolDefaults:
    instanceGroup: workers
    nodePool:
      disruption: {consolidateAfter: 5m}
  nodePools:
    # For any pod. With an image for each architecture, this pool has an EC2NodeClass of its own.
    spot:
      nodePool:
        limits: {cpu: "200"}
        template:
          spec:
            requirements:
            - {key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}
            - {key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}
            - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}
      nodeClass:
        amiSelectorTerms:
        - {owner: "099720109477", name: ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-20260610}
        - {owner: "099720109477", name: ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-arm64-server-20260610}
    # This pool is named after its group, which has the drivers.
    gpu:
      nodePool:
        limits: {nvidia.com/gpu: "8"}
    # The other six pools share the EC2NodeClass workers.
    ci:
      nodePool:
        disruption: {consolidationPolicy: WhenEmpty, consolidateAfter: 2m}
        template:
          metadata: {labels: {example.com/workload: ci}}
          spec:
            taints: [{key: example.com/workload, value: ci, effect: NoSchedule}]
            requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [c6i, c6a, c7i]}]
    team-a:
      nodePool:
        template:
          metadata: {labels: {example.com/team: a}}
          spec: {taints: [{key: example.com/team, value: a, effect: NoSchedule}]}
    team-b:
      nodePool:
        template:
          metadata: {labels: {example.com/team: b}}
          spec: {taints: [{key: example.com/team, value: b, effect: NoSchedule}]}
    team-c:
      nodePool:
        template:
          metadata: {labels: {example.com/team: c}}
          spec: {taints: [{key: example.com/team, value: c, effect: NoSchedule}]}
    team-d:
      nodePool:
        template:
          metadata: {labels: {example.com/team: d}}
          spec: {taints: [{key: example.com/team, value: d, effect: NoSchedule}]}
    team-e:
      nodePool:
        template:
          metadata: {labels: {example.com/team: e}}
          spec: {taints: [{key: example.com/team, value: e, effect: NoSchedule}]}
---
# Production gets more room, and replaces nodes more gently. Staging needs no config of its own.
apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
metadata:
  name: prod.example.com
spec:
  inherit: true
  nodePoolDefaults:
    nodePool:
      disruption: {budgets: [{nodes: "1"}]}
  nodePools:
    spot:
      nodePool:
        limits: {cpu: "2000"}
---
# Here kops makes a pool named workers as well, which is to launch nothing.
apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
metadata:
  name: dev.example.com
spec:
  inherit: true
  nodePools:
    workers: {launch: false}
