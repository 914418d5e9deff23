accountID: "123456789012"
apiVersion: kops-karpenter/v1alpha1
assumedFacts:
- instanceGroups.workers.rootDeviceName
- instanceGroups.workers.userData
cluster: dev.example.com
configBase: s3://example-state/dev.example.com
files:
- channel.yaml
- cloudup/tasks.yaml
- config.yaml
- facts.yaml
- iam/inline-interruption.json
- manifests/added-pools.yaml
- manifests/patcher.yaml
- patches/deployment.yaml
- patches/pool-gpu.yaml
- patches/pool-workers.yaml
- terraform/main.tf
interruptionQueue: dev-example-com-karpenter
karpenterVersion: 1.13.0
kind: Package
kopsPools:
- gpu
- workers
kopsVersion: 1.36.2
mode: extend
region: eu-west-1
