# yaml-language-server: $schema=../../../docs/config.schema.json
# The swap settings are on the InstanceGroup. Listing it here tells Karpenter its nodes' true capacity.
apiVersion: kops-karpenter/v1alpha1
kind: KarpenterAddon
metadata:
  name: swap-extend.example.com
spec:
  interruption:
    enabled: true
  nodePools:
    swap: {}
