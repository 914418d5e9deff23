apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
metadata:
  name: standalone.example.com
spec:
  controller:
    env:
    - name: GOGC
      value: "50"
    featureGates:
      podDeletionCostManagement: true
      rebootForRepair: true
    serviceMonitor:
      enabled: true
      labels:
        release: prometheus
    settings:
      batchMaxDuration: 30s
      enableDRA: true
      vmMemoryOverheadPercent: "0.06"
  iam:
    path: /kubernetes/
    permissionsBoundary: arn:aws:iam::123456789012:policy/boundary
    policyType: managed
    statements:
    - Action: ec2:RunInstances
      Condition:
        StringLike:
          ec2:InstanceType: '*.metal*'
      Effect: Deny
      Resource: arn:aws:ec2:*:*:instance/*
      Sid: NoMetal
  interruption:
    enabled: true
  patches:
  - patch: '[{"op": "add", "path": "/spec/revisionHistoryLimit", "value": 3}]'
    target:
      kind: Deployment
