accountID: "123456789012"
apiVersion: kops-karpenter/v1alpha1
cluster: ci.example.com
configBase: s3://example-state/ci.example.com
files:
- channel.yaml
- cloudup/tasks.yaml
- config.yaml
- facts.yaml
- iam/inline-interruption.json
- manifests/patcher.yaml
- patches/deployment.yaml
- patches/pool-agents.yaml
- terraform/main.tf
interruptionQueue: ci-example-com-karpenter
karpenterVersion: 1.13.0
kind: Package
kopsPools:
- agents
kopsVersion: 1.36.2
mode: extend
region: eu-west-1
