# yaml-language-server: $schema=../../docs/config.schema.json
# CI agents that scale to zero, and of which none can outlive 14 hours.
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
          # A running job is never moved to save money.
          consolidationPolicy: WhenEmpty
          consolidateAfter: 2m
          # The default of 10% would keep idle nodes waiting their turn.
          budgets:
          - nodes: 100%
            reasons: [Empty]
          - nodes: 10%
            reasons: [Drifted]
        template:
          spec:
            # After this a node takes no new job...
            expireAfter: 12h
            # ...and after this its pods are killed, whatever PodDisruptionBudget or do-not-disrupt they have.
            # That also holds for a node that has drifted, so set it only for pods that may be killed.
            terminationGracePeriod: 2h
