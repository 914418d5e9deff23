# yaml-language-server: $schema=../../docs/config.schema.json
# Spot with on-demand fallback.
apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
metadata:
  name: spot.example.com
spec:
  interruption:
    enabled: true
    queue:
      deadLetter: true
  controller:
    featureGates:
      SpotToSpotConsolidation: true
  nodePools:
    workers:
      nodePool:
        limits:
          cpu: "400"
        disruption:
          consolidateAfter: 10m
          budgets:
          - nodes: 20%
          # No repacking during office hours (UTC).
          - nodes: "0"
            reasons: [Underutilized]
            schedule: 0 8 * * 1-5
            duration: 10h
