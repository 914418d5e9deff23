apiVersion: kops-karpenter/v1alpha1
description: 'Karpenter: EC2 Capacity Reservation Instance Interruption Warning'
kind: Rule
name: extend.example.com-KarpenterReservation
pattern:
  detail-type:
  - EC2 Capacity Reservation Instance Interruption Warning
  source:
  - aws.ec2
tags:
  KubernetesCluster: extend.example.com
  kops-karpenter/cluster: extend.example.com
  kubernetes.io/cluster/extend.example.com: owned
---
apiVersion: kops-karpenter/v1alpha1
id: kops-karpenter
kind: Target
queueARN: arn:aws:sqs:eu-west-1:123456789012:extend-example-com-nth
rule: extend.example.com-KarpenterReservation
