accountID: "123456789012"
apiVersion: kops-karpenter/v1alpha1
cluster: extend.example.com
configBase: s3://example-state/extend.example.com
files:
- channel.yaml
- cloudup/tasks.yaml
- config.yaml
- facts.yaml
- manifests/patcher.yaml
- patches/deployment.yaml
- terraform/main.tf
interruptionQueue: extend-example-com-nth
karpenterVersion: 1.15.1
kind: Package
kopsPools:
- workers
kopsVersion: 1.37.0
mode: extend
region: eu-west-1
