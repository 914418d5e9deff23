apiVersion: kops-karpenter/v1alpha1
kind: Queue
name: dev-example-com-karpenter
policy:
  Statement:
  - Action: sqs:SendMessage
    Condition:
      ArnEquals:
        aws:SourceArn:
        - arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterSpot
        - arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterRebalance
        - arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterStateChange
        - arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterHealth
        - arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterReservation
    Effect: Allow
    Principal:
      Service: events.amazonaws.com
    Resource: arn:aws:sqs:eu-west-1:123456789012:dev-example-com-karpenter
    Sid: AllowKarpenterRules
  - Action: sqs:SendMessage
    Condition:
      ArnNotEquals:
        aws:SourceArn:
        - arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterSpot
        - arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterRebalance
        - arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterStateChange
        - arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterHealth
        - arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterReservation
    Effect: Deny
    Principal: '*'
    Resource: arn:aws:sqs:eu-west-1:123456789012:dev-example-com-karpenter
    Sid: DenyOtherWriters
  - Action: sqs:*
    Condition:
      Bool:
        aws:SecureTransport: "false"
    Effect: Deny
    Principal: '*'
    Resource: arn:aws:sqs:eu-west-1:123456789012:dev-example-com-karpenter
    Sid: DenyWithoutTLS
  Version: "2012-10-17"
retentionSeconds: 300
tags:
  KubernetesCluster: dev.example.com
  kops-karpenter/cluster: dev.example.com
  kubernetes.io/cluster/dev.example.com: owned
---
apiVersion: kops-karpenter/v1alpha1
description: 'Karpenter: EC2 Spot Instance Interruption Warning'
kind: Rule
name: dev.example.com-KarpenterSpot
pattern:
  detail-type:
  - EC2 Spot Instance Interruption Warning
  source:
  - aws.ec2
tags:
  KubernetesCluster: dev.example.com
  kops-karpenter/cluster: dev.example.com
  kubernetes.io/cluster/dev.example.com: owned
---
apiVersion: kops-karpenter/v1alpha1
id: kops-karpenter
kind: Target
queueARN: arn:aws:sqs:eu-west-1:123456789012:dev-example-com-karpenter
rule: dev.example.com-KarpenterSpot
---
apiVersion: kops-karpenter/v1alpha1
description: 'Karpenter: EC2 Instance Rebalance Recommendation'
kind: Rule
name: dev.example.com-KarpenterRebalance
pattern:
  detail-type:
  - EC2 Instance Rebalance Recommendation
  source:
  - aws.ec2
tags:
  KubernetesCluster: dev.example.com
  kops-karpenter/cluster: dev.example.com
  kubernetes.io/cluster/dev.example.com: owned
---
apiVersion: kops-karpenter/v1alpha1
id: kops-karpenter
kind: Target
queueARN: arn:aws:sqs:eu-west-1:123456789012:dev-example-com-karpenter
rule: dev.example.com-KarpenterRebalance
---
apiVersion: kops-karpenter/v1alpha1
description: 'Karpenter: EC2 Instance State-change Notification'
kind: Rule
name: dev.example.com-KarpenterStateChange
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
  KubernetesCluster: dev.example.com
  kops-karpenter/cluster: dev.example.com
  kubernetes.io/cluster/dev.example.com: owned
---
apiVersion: kops-karpenter/v1alpha1
id: kops-karpenter
kind: Target
queueARN: arn:aws:sqs:eu-west-1:123456789012:dev-example-com-karpenter
rule: dev.example.com-KarpenterStateChange
---
apiVersion: kops-karpenter/v1alpha1
description: 'Karpenter: AWS Health Event'
kind: Rule
name: dev.example.com-KarpenterHealth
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
  KubernetesCluster: dev.example.com
  kops-karpenter/cluster: dev.example.com
  kubernetes.io/cluster/dev.example.com: owned
---
apiVersion: kops-karpenter/v1alpha1
id: kops-karpenter
kind: Target
queueARN: arn:aws:sqs:eu-west-1:123456789012:dev-example-com-karpenter
rule: dev.example.com-KarpenterHealth
---
apiVersion: kops-karpenter/v1alpha1
description: 'Karpenter: EC2 Capacity Reservation Instance Interruption Warning'
kind: Rule
name: dev.example.com-KarpenterReservation
pattern:
  detail-type:
  - EC2 Capacity Reservation Instance Interruption Warning
  source:
  - aws.ec2
tags:
  KubernetesCluster: dev.example.com
  kops-karpenter/cluster: dev.example.com
  kubernetes.io/cluster/dev.example.com: owned
---
apiVersion: kops-karpenter/v1alpha1
id: kops-karpenter
kind: Target
queueARN: arn:aws:sqs:eu-west-1:123456789012:dev-example-com-karpenter
rule: dev.example.com-KarpenterReservation
---
apiVersion: kops-karpenter/v1alpha1
documentFile: iam/inline-interruption.json
kind: Policy
name: kops-karpenter-interruption
role: karpenter.kube-system.sa.dev.example.com
type: inline
