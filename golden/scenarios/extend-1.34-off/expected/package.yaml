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
- manifests/pools.yaml
- patches/deployment.yaml
karpenterVersion: 1.8.1
kind: Package
kopsVersion: 1.34.2
mode: extend
region: eu-west-1
