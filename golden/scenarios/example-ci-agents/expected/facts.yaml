apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: ci.example.com
spec:
  accountID: "123456789012"
  history:
    nodeConfigs:
      agents: 6d6def2a4bcd677d
    patchedGroups:
    - agents
  kopsVersion: 1.36.2
