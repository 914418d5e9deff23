apiVersion: kops-karpenter/v1alpha1
kind: Queue
name: a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0
policy:
  Statement:
  - Action: sqs:SendMessage
    Condition:
      ArnEquals:
        aws:SourceArn:
        - arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterSpot
        - arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterRebalance
        - arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterStateChange
        - arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterHealth
        - arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterReservation
    Effect: Allow
    Principal:
      Service: events.amazonaws.com
    Resource: arn:aws:sqs:eu-west-1:123456789012:a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0
    Sid: AllowKarpenterRules
  - Action: sqs:SendMessage
    Condition:
      ArnNotEquals:
        aws:SourceArn:
        - arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterSpot
        - arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterRebalance
        - arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterStateChange
        - arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterHealth
        - arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterReservation
    Effect: Deny
    Principal: '*'
    Resource: arn:aws:sqs:eu-west-1:123456789012:a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0
    Sid: DenyOtherWriters
  - Action: sqs:*
    Condition:
      Bool:
        aws:SecureTransport: "false"
    Effect: Deny
    Principal: '*'
    Resource: arn:aws:sqs:eu-west-1:123456789012:a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0
    Sid: DenyWithoutTLS
  Version: "2012-10-17"
retentionSeconds: 300
tags:
  KubernetesCluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
  kops-karpenter/cluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
  kubernetes.io/cluster/a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com: owned
---
apiVersion: kops-karpenter/v1alpha1
description: 'Karpenter: EC2 Spot Instance Interruption Warning'
kind: Rule
name: a-cluster-with-a-very-long-name.i-chc9rk-KarpenterSpot
pattern:
  detail-type:
  - EC2 Spot Instance Interruption Warning
  source:
  - aws.ec2
tags:
  KubernetesCluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
  kops-karpenter/cluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
  kubernetes.io/cluster/a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com: owned
---
apiVersion: kops-karpenter/v1alpha1
id: kops-karpenter
kind: Target
queueARN: arn:aws:sqs:eu-west-1:123456789012:a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0
rule: a-cluster-with-a-very-long-name.i-chc9rk-KarpenterSpot
---
apiVersion: kops-karpenter/v1alpha1
description: 'Karpenter: EC2 Instance Rebalance Recommendation'
kind: Rule
name: a-cluster-with-a-very-long-name.i-chc9rk-KarpenterRebalance
pattern:
  detail-type:
  - EC2 Instance Rebalance Recommendation
  source:
  - aws.ec2
tags:
  KubernetesCluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
  kops-karpenter/cluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
  kubernetes.io/cluster/a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com: owned
---
apiVersion: kops-karpenter/v1alpha1
id: kops-karpenter
kind: Target
queueARN: arn:aws:sqs:eu-west-1:123456789012:a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0
rule: a-cluster-with-a-very-long-name.i-chc9rk-KarpenterRebalance
---
apiVersion: kops-karpenter/v1alpha1
description: 'Karpenter: EC2 Instance State-change Notification'
kind: Rule
name: a-cluster-with-a-very-long-name.i-chc9rk-KarpenterStateChange
pattern:
  detail:
    state:
    - stopping
    - stopped
    - shutting-down
    - terminated
  detail-type:
  - EC2 Instance State-change Notification
  source:
  - aws.ec2
tags:
  KubernetesCluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
  kops-karpenter/cluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
  kubernetes.io/cluster/a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com: owned
---
apiVersion: kops-karpenter/v1alpha1
id: kops-karpenter
kind: Target
queueARN: arn:aws:sqs:eu-west-1:123456789012:a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0
rule: a-cluster-with-a-very-long-name.i-chc9rk-KarpenterStateChange
---
apiVersion: kops-karpenter/v1alpha1
description: 'Karpenter: AWS Health Event'
kind: Rule
name: a-cluster-with-a-very-long-name.i-chc9rk-KarpenterHealth
pattern:
  detail:
    eventTypeCategory:
    - scheduledChange
    service:
    - EC2
  detail-type:
  - AWS Health Event
  source:
  - aws.health
tags:
  KubernetesCluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
  kops-karpenter/cluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
  kubernetes.io/cluster/a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com: owned
---
apiVersion: kops-karpenter/v1alpha1
id: kops-karpenter
kind: Target
queueARN: arn:aws:sqs:eu-west-1:123456789012:a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0
rule: a-cluster-with-a-very-long-name.i-chc9rk-KarpenterHealth
---
apiVersion: kops-karpenter/v1alpha1
description: 'Karpenter: EC2 Capacity Reservation Instance Interruption Warning'
kind: Rule
name: a-cluster-with-a-very-long-name.i-chc9rk-KarpenterReservation
pattern:
  detail-type:
  - EC2 Capacity Reservation Instance Interruption Warning
  source:
  - aws.ec2
tags:
  KubernetesCluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
  kops-karpenter/cluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
  kubernetes.io/cluster/a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com: owned
---
apiVersion: kops-karpenter/v1alpha1
id: kops-karpenter
kind: Target
queueARN: arn:aws:sqs:eu-west-1:123456789012:a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0
rule: a-cluster-with-a-very-long-name.i-chc9rk-KarpenterReservation
---
apiVersion: kops-karpenter/v1alpha1
documentFile: iam/inline-interruption.json
kind: Policy
name: kops-karpenter-interruption
role: karpenter.kube-system.sa.a-cluster-with-a-very-long-name.-njn9hh
type: inline
