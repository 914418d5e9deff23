# yaml-language-server: $schema=../../../docs/config.schema.json
# The swap settings are on the InstanceGroup. Listing it here makes it a pool.
apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
metadata:
  name: swap-standalone.example.com
spec:
  interruption:
    enabled: true
  nodePools:
    swap: {}
