# yaml-language-server: $schema=../../docs/config.schema.json
# GPU nodes, with a cap on the number of GPUs.
apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
metadata:
  name: gpu.example.com
spec:
  interruption:
    enabled: true
  nodePools:
    gpu:
      nodePool:
        limits:
          nvidia.com/gpu: "8"
        disruption:
          consolidationPolicy: WhenEmpty
          consolidateAfter: 15m
