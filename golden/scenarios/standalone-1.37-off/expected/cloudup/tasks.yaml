apiVersion: kops-karpenter/v1alpha1
kind: Role
name: standalone.example.com-karpenter
path: /
tags:
  KubernetesCluster: standalone.example.com
  kops-karpenter/cluster: standalone.example.com
  kubernetes.io/cluster/standalone.example.com: owned
trustFile: iam/trust.json
---
apiVersion: kops-karpenter/v1alpha1
documentFile: iam/inline-launch.json
kind: Policy
name: kops-karpenter-launch
role: standalone.example.com-karpenter
type: inline
---
apiVersion: kops-karpenter/v1alpha1
documentFile: iam/inline-support.json
kind: Policy
name: kops-karpenter-support
role: standalone.example.com-karpenter
type: inline
