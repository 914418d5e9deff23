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

resource "aws_iam_role" "standalone-example-com-karpenter" {
  name               = "standalone.example.com-karpenter"
  path               = "/"
  assume_role_policy = file("${path.module}/../iam/trust.json")
  tags               = local.tags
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
    "standalone.example.com-karpenter/kops-karpenter-launch",
    "standalone.example.com-karpenter/kops-karpenter-support",
  ]
  depends_on = [
    aws_iam_role_policy.kops-karpenter-launch,
    aws_iam_role_policy.kops-karpenter-support,
  ]
  lifecycle {
    create_before_destroy = true
  }
}
