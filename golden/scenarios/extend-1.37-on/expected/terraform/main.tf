# Written by kops-karpenter. Changes made here are lost.
terraform {
  required_version = ">= 1.4"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 5.30" }
  }
}

locals {
  tags = {
    "KubernetesCluster"                        = "extend.example.com"
    "kops-karpenter/cluster"                   = "extend.example.com"
    "kubernetes.io/cluster/extend.example.com" = "owned"
  }
}

resource "aws_cloudwatch_event_rule" "extend-example-com-KarpenterReservation" {
  name        = "extend.example.com-KarpenterReservation"
  description = "Karpenter: EC2 Capacity Reservation Instance Interruption Warning"
  state       = "ENABLED"
  tags        = local.tags
  event_pattern = jsonencode({
    "detail-type" = ["EC2 Capacity Reservation Instance Interruption Warning"]
    "source"      = ["aws.ec2"]
  })
}

resource "aws_cloudwatch_event_target" "extend-example-com-KarpenterReservation-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.extend-example-com-KarpenterReservation.name
  target_id = "kops-karpenter"
  arn       = "arn:aws:sqs:eu-west-1:123456789012:extend-example-com-nth"
}
