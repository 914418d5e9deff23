accountID: "123456789012"
apiVersion: kops-karpenter/v1alpha1
cluster: a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
configBase: s3://example-state/a-cluster-with-a-very-long-name.in-the-platform-engineering-department.eu-west-1.production.example.com
files:
- channel.yaml
- cloudup/tasks.yaml
- config.yaml
- facts.yaml
- iam/inline-interruption.json
- manifests/patcher.yaml
- patches/deployment.yaml
- terraform/main.tf
interruptionQueue: a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0
karpenterVersion: 1.13.0
kind: Package
kopsPools:
- workers
kopsVersion: 1.36.2
mode: extend
region: eu-west-1
