accountID: "123456789012"
apiVersion: kops-karpenter/v1alpha1
cluster: swap-extend.example.com
configBase: s3://example-state/swap-extend.example.com
files:
- channel.yaml
- cloudup/tasks.yaml
- config.yaml
- facts.yaml
- iam/inline-interruption.json
- manifests/patcher.yaml
- patches/deployment.yaml
- patches/pool-swap.yaml
- terraform/main.tf
interruptionQueue: swap-extend-example-com-karpenter
karpenterVersion: 1.13.0
kind: Package
kopsPools:
- swap
kopsVersion: 1.36.2
mode: extend
region: eu-west-1
