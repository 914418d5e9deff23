# Written by kops-karpenter. Changes made here are lost.
terraform {
  required_version = ">= 1.4"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 5.30" }
  }
}

locals {
  tags = {
    "KubernetesCluster"                            = "standalone.example.com"
    "kops-karpenter/cluster"                       = "standalone.example.com"
    "kubernetes.io/cluster/standalone.example.com" = "owned"
  }
}

resource "aws_sqs_queue" "standalone-example-com-karpenter" {
  name                      = "standalone-example-com-karpenter"
  message_retention_seconds = 300
  sqs_managed_sse_enabled   = true
  tags                      = local.tags
  policy = jsonencode({
    "Statement" = [{
      "Action" = "sqs:SendMessage"
      "Condition" = {
        "ArnEquals" = {
          "aws:SourceArn" = ["arn:aws:events:eu-west-1:123456789012:rule/standalone.example.com-KarpenterSpot", "arn:aws:events:eu-west-1:123456789012:rule/standalone.example.com-KarpenterRebalance", "arn:aws:events:eu-west-1:123456789012:rule/standalone.example.com-KarpenterStateChange", "arn:aws:events:eu-west-1:123456789012:rule/standalone.example.com-KarpenterHealth", "arn:aws:events:eu-west-1:123456789012:rule/standalone.example.com-KarpenterReservation"]
        }
      }
      "Effect" = "Allow"
      "Principal" = {
        "Service" = "events.amazonaws.com"
      }
      "Resource" = "arn:aws:sqs:eu-west-1:123456789012:standalone-example-com-karpenter"
      "Sid"      = "AllowKarpenterRules"
      }, {
      "Action" = "sqs:SendMessage"
      "Condition" = {
        "ArnNotEquals" = {
          "aws:SourceArn" = ["arn:aws:events:eu-west-1:123456789012:rule/standalone.example.com-KarpenterSpot", "arn:aws:events:eu-west-1:123456789012:rule/standalone.example.com-KarpenterRebalance", "arn:aws:events:eu-west-1:123456789012:rule/standalone.example.com-KarpenterStateChange", "arn:aws:events:eu-west-1:123456789012:rule/standalone.example.com-KarpenterHealth", "arn:aws:events:eu-west-1:123456789012:rule/standalone.example.com-KarpenterReservation"]
        }
      }
      "Effect"    = "Deny"
      "Principal" = "*"
      "Resource"  = "arn:aws:sqs:eu-west-1:123456789012:standalone-example-com-karpenter"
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
      "Resource"  = "arn:aws:sqs:eu-west-1:123456789012:standalone-example-com-karpenter"
      "Sid"       = "DenyWithoutTLS"
    }]
    "Version" = "2012-10-17"
  })
}

resource "aws_cloudwatch_event_rule" "standalone-example-com-KarpenterSpot" {
  name        = "standalone.example.com-KarpenterSpot"
  description = "Karpenter: EC2 Spot Instance Interruption Warning"
  state       = "ENABLED"
  tags        = local.tags
  event_pattern = jsonencode({
    "detail-type" = ["EC2 Spot Instance Interruption Warning"]
    "source"      = ["aws.ec2"]
  })
}

resource "aws_cloudwatch_event_rule" "standalone-example-com-KarpenterRebalance" {
  name        = "standalone.example.com-KarpenterRebalance"
  description = "Karpenter: EC2 Instance Rebalance Recommendation"
  state       = "ENABLED"
  tags        = local.tags
  event_pattern = jsonencode({
    "detail-type" = ["EC2 Instance Rebalance Recommendation"]
    "source"      = ["aws.ec2"]
  })
}

resource "aws_cloudwatch_event_rule" "standalone-example-com-KarpenterStateChange" {
  name        = "standalone.example.com-KarpenterStateChange"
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

resource "aws_cloudwatch_event_rule" "standalone-example-com-KarpenterHealth" {
  name        = "standalone.example.com-KarpenterHealth"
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

resource "aws_cloudwatch_event_rule" "standalone-example-com-KarpenterReservation" {
  name        = "standalone.example.com-KarpenterReservation"
  description = "Karpenter: EC2 Capacity Reservation Instance Interruption Warning"
  state       = "ENABLED"
  tags        = local.tags
  event_pattern = jsonencode({
    "detail-type" = ["EC2 Capacity Reservation Instance Interruption Warning"]
    "source"      = ["aws.ec2"]
  })
}

resource "aws_cloudwatch_event_target" "standalone-example-com-KarpenterSpot-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.standalone-example-com-KarpenterSpot.name
  target_id = "kops-karpenter"
  arn       = aws_sqs_queue.standalone-example-com-karpenter.arn
}

resource "aws_cloudwatch_event_target" "standalone-example-com-KarpenterRebalance-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.standalone-example-com-KarpenterRebalance.name
  target_id = "kops-karpenter"
  arn       = aws_sqs_queue.standalone-example-com-karpenter.arn
}

resource "aws_cloudwatch_event_target" "standalone-example-com-KarpenterStateChange-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.standalone-example-com-KarpenterStateChange.name
  target_id = "kops-karpenter"
  arn       = aws_sqs_queue.standalone-example-com-karpenter.arn
}

resource "aws_cloudwatch_event_target" "standalone-example-com-KarpenterHealth-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.standalone-example-com-KarpenterHealth.name
  target_id = "kops-karpenter"
  arn       = aws_sqs_queue.standalone-example-com-karpenter.arn
}

resource "aws_cloudwatch_event_target" "standalone-example-com-KarpenterReservation-kops-karpenter" {
  rule      = aws_cloudwatch_event_rule.standalone-example-com-KarpenterReservation.name
  target_id = "kops-karpenter"
  arn       = aws_sqs_queue.standalone-example-com-karpenter.arn
}

resource "aws_iam_role" "standalone-example-com-karpenter" {
  name               = "standalone.example.com-karpenter"
  path               = "/"
  assume_role_policy = file("${path.module}/../iam/trust.json")
  tags               = local.tags
}

resource "aws_iam_role_policy" "kops-karpenter-interruption" {
  name   = "kops-karpenter-interruption"
  role   = aws_iam_role.standalone-example-com-karpenter.name
  policy = file("${path.module}/../iam/inline-interruption.json")
}

resource "aws_iam_role_policy" "kops-karpenter-launch" {
  name   = "kops-karpenter-launch"
  role   = aws_iam_role.standalone-example-com-karpenter.name
  policy = file("${path.module}/../iam/inline-launch.json")
}

resource "aws_iam_role_policy" "kops-karpenter-support" {
  name   = "kops-karpenter-support"
  role   = aws_iam_role.standalone-example-com-karpenter.name
  policy = file("${path.module}/../iam/inline-support.json")
}

resource "terraform_data" "grant_before_revoke" {
  input = [
    "standalone.example.com-karpenter/kops-karpenter-interruption",
    "standalone.example.com-karpenter/kops-karpenter-launch",
    "standalone.example.com-karpenter/kops-karpenter-support",
  ]
  depends_on = [
    aws_iam_role_policy.kops-karpenter-interruption,
    aws_iam_role_policy.kops-karpenter-launch,
    aws_iam_role_policy.kops-karpenter-support,
  ]
  lifecycle {
    create_before_destroy = true
  }
}
