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
karpenterVersion: 1.13.0
kind: Package
kopsPools:
- workers
kopsVersion: 1.36.2
mode: extend
region: eu-west-1
