apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
metadata:
  name: ci.example.com
spec:
  interruption:
    enabled: true
  nodePools:
    agents:
      nodePool:
        disruption:
          budgets:
          - nodes: 100%
            reasons:
            - Empty
          - nodes: 10%
            reasons:
            - Drifted
          consolidateAfter: 2m
          consolidationPolicy: WhenEmpty
        template:
          spec:
            expireAfter: 12h
            terminationGracePeriod: 2h
