# Managed policies, a mirror, a proxy, settings and a kustomize patch.
showsTerraform: true
inputs: [examples/standalone/cluster.yaml]
kopsVersion: 1.37.0
interruption: true
replace:
- old: "  cloudProvider: aws\n"
  new: |2
      cloudProvider: aws
      cloudLabels: {team: platform, cost-centre: "0042"}
      assets: {containerRegistry: registry.example.com/mirror}
      egressProxy: {httpProxy: {host: proxy.example.com, port: 3128}, excludes: .example.com}
      karpenter: {logLevel: debug, featureGates: NodeRepair=true, cpuRequest: 1, memoryRequest: 2Gi, memoryLimit: 3Gi}
config:
  controller:
    featureGates: {rebootForRepair: true, podDeletionCostManagement: true}
    settings: {batchMaxDuration: 30s, vmMemoryOverheadPercent: 0.06, enableDRA: true}
    env: [{name: GOGC, value: "50"}]
    serviceMonitor: {enabled: true, labels: {release: prometheus}}
  iam:
    policyType: managed
    path: /kubernetes/
    permissionsBoundary: arn:aws:iam::123456789012:policy/boundary
    statements:
    - {Sid: NoMetal, Effect: Deny, Action: "ec2:RunInstances", Resource: "arn:aws:ec2:*:*:instance/*", Condition: {StringLike: {"ec2:InstanceType": "*.metal*"}}}
  patches:
  - target: {kind: Deployment}
    patch: '[{"op": "add", "path": "/spec/revisionHistoryLimit", "value": 3}]'
