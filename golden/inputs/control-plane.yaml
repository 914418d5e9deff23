# Two more control-plane groups.
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane-b
spec:
  role: Master
  subnets: [eu-west-1b]
---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata:
  name: control-plane-c
spec:
  role: Master
  subnets: [eu-west-1b]
