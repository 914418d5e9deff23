# Written by kops-karpenter. Changes made here are lost.
terraform {
  required_version = ">= 1.4"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 5.30" }
  }
}

locals {
  tags = {
    "KubernetesCluster"                                                                                                             = "a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com"
    "kops-karpenter/cluster"                                                                                                        = "a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com"
    "kubernetes.io/cluster/a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com" = "owned"
  }
}

resource "aws_sqs_queue" "a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0" {
  name                      = "a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0"
  message_retention_seconds = 300
  sqs_managed_sse_enabled   = true
  tags                      = local.tags
  policy = jsonencode({
    "Statement" = [{
      "Action" = "sqs:SendMessage"
      "Condition" = {
        "ArnEquals" = {
          "aws:SourceArn" = ["arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterSpot", "arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterRebalance", "arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterStateChange", "arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterHealth", "arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterReservation"]
        }
      }
      "Effect" = "Allow"
      "Principal" = {
        "Service" = "events.amazonaws.com"
      }
      "Resource" = "arn:aws:sqs:eu-west-1:123456789012:a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0"
      "Sid"      = "AllowKarpenterRules"
      }, {
      "Action" = "sqs:SendMessage"
      "Condition" = {
        "ArnNotEquals" = {
          "aws:SourceArn" = ["arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterSpot", "arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterRebalance", "arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterStateChange", "arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterHealth", "arn:aws:events:eu-west-1:123456789012:rule/a-cluster-with-a-very-long-name.i-chc9rk-KarpenterReservation"]
        }
      }
      "Effect"    = "Deny"
      "Principal" = "*"
      "Resource"  = "arn:aws:sqs:eu-west-1:123456789012:a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0"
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
      "Resource"  = "arn:aws:sqs:eu-west-1:123456789012:a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0"
      "Sid"       = "DenyWithoutTLS"
    }]
    "Version" = "2012-10-17"
  })
}

resource "aws_cloudwatch_event_rule" "a-cluster-with-a-very-long-name-i-chc9rk-KarpenterSpot" {
  name        = "a-cluster-with-a-very-long-name.i-chc9rk-KarpenterSpot"
  description = "Karpenter: EC2 Spot Instance Interruption Warning"
  state       = "ENABLED"
  tags        = local.tags
  event_pattern = jsonencode({
    "detail-type" = ["EC2 Spot Instance Interruption Warning"]
    "source"      = ["aws.ec2"]
  })
}

resource "aws_cloudwatch_event_rule" "a-cluster-with-a-very-long-name-i-chc9rk-KarpenterRebalance" {
  name        = "a-cluster-with-a-very-long-name.i-chc9rk-KarpenterRebalance"
  description = "Karpenter: EC2 Instance Rebalance Recommendation"
  state       = "ENABLED"
  tags        = local.tags
  event_pattern = jsonencode({
    "detail-type" = ["EC2 Instance Rebalance Recommendation"]
    "source"      = ["aws.ec2"]
  })
}

resource "aws_cloudwatch_event_rule" "a-cluster-with-a-very-long-name-i-chc9rk-KarpenterStateChange" {
  name        = "a-cluster-with-a-very-long-name.i-chc9rk-KarpenterStateChange"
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

resource "aws_cloudwatch_event_rule" "a-cluster-with-a-very-long-name-i-chc9rk-KarpenterHealth" {
  name        = "a-cluster-with-a-very-long-name.i-chc9rk-KarpenterHealth"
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

resource "aws_cloudwatch_event_rule" "a-cluster-with-a-very-long-name-i-chc9rk-KarpenterReservation" {
  name        = "a-cluster-with-a-very-long-name.i-chc9rk-KarpenterReservation"
  description = "Karpenter: EC2 Capacity Reservation Instance Interruption Warning"
  state       = "ENABLED"
  tags        = local.tags
  event_pattern = jsonencode({
    "detail-type" = ["EC2 Capacity Reservation Instance Interruption Warning"]
    "source"      = ["aws.ec2"]
  })
}

resource "aws_cloudwatch_event_target" "a-cluster-with-a-very-long-name-i-chc9rk-KarpenterSpot-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.a-cluster-with-a-very-long-name-i-chc9rk-KarpenterSpot.name
  target_id = "kops-karpenter"
  arn       = aws_sqs_queue.a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0.arn
}

resource "aws_cloudwatch_event_target" "a-cluster-with-a-very-long-name-i-chc9rk-KarpenterRebalance-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.a-cluster-with-a-very-long-name-i-chc9rk-KarpenterRebalance.name
  target_id = "kops-karpenter"
  arn       = aws_sqs_queue.a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0.arn
}

resource "aws_cloudwatch_event_target" "a-cluster-with-a-very-long-name-i-chc9rk-KarpenterStateChange-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.a-cluster-with-a-very-long-name-i-chc9rk-KarpenterStateChange.name
  target_id = "kops-karpenter"
  arn       = aws_sqs_queue.a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0.arn
}

resource "aws_cloudwatch_event_target" "a-cluster-with-a-very-long-name-i-chc9rk-KarpenterHealth-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.a-cluster-with-a-very-long-name-i-chc9rk-KarpenterHealth.name
  target_id = "kops-karpenter"
  arn       = aws_sqs_queue.a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0.arn
}

resource "aws_cloudwatch_event_target" "a-cluster-with-a-very-long-name-i-chc9rk-KarpenterReservation-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.a-cluster-with-a-very-long-name-i-chc9rk-KarpenterReservation.name
  target_id = "kops-karpenter"
  arn       = aws_sqs_queue.a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0.arn
}

resource "aws_iam_role_policy" "kops-karpenter-interruption" {
  name   = "kops-karpenter-interruption"
  role   = "karpenter.kube-system.sa.a-cluster-with-a-very-long-name.-njn9hh"
  policy = file("${path.module}/../iam/inline-interruption.json")
}

resource "terraform_data" "grant_before_revoke" {
  input      = ["karpenter.kube-system.sa.a-cluster-with-a-very-long-name.-njn9hh/kops-karpenter-interruption"]
  depends_on = [aws_iam_role_policy.kops-karpenter-interruption]
  lifecycle {
    create_before_destroy = true
  }
}
