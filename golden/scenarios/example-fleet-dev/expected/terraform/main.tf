# Written by kops-karpenter. Changes made here are lost.
terraform {
  required_version = ">= 1.4"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 5.30" }
  }
}

locals {
  tags = {
    "KubernetesCluster"                     = "dev.example.com"
    "kops-karpenter/cluster"                = "dev.example.com"
    "kubernetes.io/cluster/dev.example.com" = "owned"
  }
}

resource "aws_sqs_queue" "dev-example-com-karpenter" {
  name                      = "dev-example-com-karpenter"
  message_retention_seconds = 300
  sqs_managed_sse_enabled   = true
  tags                      = local.tags
  policy = jsonencode({
    "Statement" = [{
      "Action" = "sqs:SendMessage"
      "Condition" = {
        "ArnEquals" = {
          "aws:SourceArn" = ["arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterSpot", "arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterRebalance", "arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterStateChange", "arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterHealth", "arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterReservation"]
        }
      }
      "Effect" = "Allow"
      "Principal" = {
        "Service" = "events.amazonaws.com"
      }
      "Resource" = "arn:aws:sqs:eu-west-1:123456789012:dev-example-com-karpenter"
      "Sid"      = "AllowKarpenterRules"
      }, {
      "Action" = "sqs:SendMessage"
      "Condition" = {
        "ArnNotEquals" = {
          "aws:SourceArn" = ["arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterSpot", "arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterRebalance", "arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterStateChange", "arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterHealth", "arn:aws:events:eu-west-1:123456789012:rule/dev.example.com-KarpenterReservation"]
        }
      }
      "Effect"    = "Deny"
      "Principal" = "*"
      "Resource"  = "arn:aws:sqs:eu-west-1:123456789012:dev-example-com-karpenter"
      "Sid"       = "DenyOtherWriters"
      }, {
      "Action" = "sqs:*"
      "Condition" = {
        "Bool" = {
          "aws:SecureTransport" = "false"
        }
      }
      "Effect"    = "Deny"
      "Principal" = "*"
      "Resource"  = "arn:aws:sqs:eu-west-1:123456789012:dev-example-com-karpenter"
      "Sid"       = "DenyWithoutTLS"
    }]
    "Version" = "2012-10-17"
  })
}

resource "aws_cloudwatch_event_rule" "dev-example-com-KarpenterSpot" {
  name        = "dev.example.com-KarpenterSpot"
  description = "Karpenter: EC2 Spot Instance Interruption Warning"
  state       = "ENABLED"
  tags        = local.tags
  event_pattern = jsonencode({
    "detail-type" = ["EC2 Spot Instance Interruption Warning"]
    "source"      = ["aws.ec2"]
  })
}

resource "aws_cloudwatch_event_rule" "dev-example-com-KarpenterRebalance" {
  name        = "dev.example.com-KarpenterRebalance"
  description = "Karpenter: EC2 Instance Rebalance Recommendation"
  state       = "ENABLED"
  tags        = local.tags
  event_pattern = jsonencode({
    "detail-type" = ["EC2 Instance Rebalance Recommendation"]
    "source"      = ["aws.ec2"]
  })
}

resource "aws_cloudwatch_event_rule" "dev-example-com-KarpenterStateChange" {
  name        = "dev.example.com-KarpenterStateChange"
  description = "Karpenter: EC2 Instance State-change Notification"
  state       = "ENABLED"
  tags        = local.tags
  event_pattern = jsonencode({
    "detail" = {
      "state" = ["stopping", "stopped", "shutting-down", "terminated"]
    }
    "detail-type" = ["EC2 Instance State-change Notification"]
    "source"      = ["aws.ec2"]
  })
}

resource "aws_cloudwatch_event_rule" "dev-example-com-KarpenterHealth" {
  name        = "dev.example.com-KarpenterHealth"
  description = "Karpenter: AWS Health Event"
  state       = "ENABLED"
  tags        = local.tags
  event_pattern = jsonencode({
    "detail" = {
      "eventTypeCategory" = ["scheduledChange"]
      "service"           = ["EC2"]
    }
    "detail-type" = ["AWS Health Event"]
    "source"      = ["aws.health"]
  })
}

resource "aws_cloudwatch_event_rule" "dev-example-com-KarpenterReservation" {
  name        = "dev.example.com-KarpenterReservation"
  description = "Karpenter: EC2 Capacity Reservation Instance Interruption Warning"
  state       = "ENABLED"
  tags        = local.tags
  event_pattern = jsonencode({
    "detail-type" = ["EC2 Capacity Reservation Instance Interruption Warning"]
    "source"      = ["aws.ec2"]
  })
}

resource "aws_cloudwatch_event_target" "dev-example-com-KarpenterSpot-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.dev-example-com-KarpenterSpot.name
  target_id = "kops-karpenter"
  arn       = aws_sqs_queue.dev-example-com-karpenter.arn
}

resource "aws_cloudwatch_event_target" "dev-example-com-KarpenterRebalance-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.dev-example-com-KarpenterRebalance.name
  target_id = "kops-karpenter"
  arn       = aws_sqs_queue.dev-example-com-karpenter.arn
}

resource "aws_cloudwatch_event_target" "dev-example-com-KarpenterStateChange-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.dev-example-com-KarpenterStateChange.name
  target_id = "kops-karpenter"
  arn       = aws_sqs_queue.dev-example-com-karpenter.arn
}

resource "aws_cloudwatch_event_target" "dev-example-com-KarpenterHealth-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.dev-example-com-KarpenterHealth.name
  target_id = "kops-karpenter"
  arn       = aws_sqs_queue.dev-example-com-karpenter.arn
}

resource "aws_cloudwatch_event_target" "dev-example-com-KarpenterReservation-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.dev-example-com-KarpenterReservation.name
  target_id = "kops-karpenter"
  arn       = aws_sqs_queue.dev-example-com-karpenter.arn
}

resource "aws_iam_role_policy" "kops-karpenter-interruption" {
  name   = "kops-karpenter-interruption"
  role   = "karpenter.kube-system.sa.dev.example.com"
  policy = file("${path.module}/../iam/inline-interruption.json")
}

resource "terraform_data" "grant_before_revoke" {
  input      = ["karpenter.kube-system.sa.dev.example.com/kops-karpenter-interruption"]
  depends_on = [aws_iam_role_policy.kops-karpenter-interruption]
  lifecycle {
    create_before_destroy = true
  }
}
