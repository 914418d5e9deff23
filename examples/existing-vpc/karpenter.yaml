# yaml-language-server: $schema=../../docs/config.schema.json
# Private subnets with no way out to the pricing API.
apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
metadata:
  name: vpc.example.com
spec:
  interruption:
    enabled: true
  controller:
    settings:
      isolatedVPC: true
  nodePools:
    workers: {}
