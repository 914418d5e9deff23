accountID: "123456789012"
apiVersion: kops-karpenter/v1alpha1
assumedFacts:
- oidcIssuer
cluster: standalone.example.com
configBase: s3://example-state/standalone.example.com
files:
- channel.yaml
- cloudup/tasks.yaml
- config.yaml
- facts.yaml
- iam/inline-interruption.json
- iam/inline-launch.json
- iam/inline-support.json
- iam/trust.json
- manifests/controller.yaml
- manifests/crds.yaml
- manifests/pools.yaml
- terraform/main.tf
interruptionQueue: standalone-example-com-karpenter
karpenterVersion: 1.15.3
kind: Package
kopsVersion: 1.37.0
mode: standalone
region: eu-west-1
