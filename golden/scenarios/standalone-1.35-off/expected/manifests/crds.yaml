apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    sha256: e77966064879ce6c6b7bb6bf045caa45c2b3c77869ff59268c8eea3f7e0554c3
  name: ec2nodeclasses.karpenter.k8s.aws
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    sha256: 5b5dff4f6c60f11f1d6f8e056012416d6b647fc405d350ab0934bac78aee2233
  name: nodepools.karpenter.sh
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    sha256: ee1640d22468f30101dca287f00da786c5b7f155fd639c6d20885fa1b82fe77d
  name: nodeclaims.karpenter.sh
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    sha256: 79514ac6778ac322cd3bbb87c629a33dce7a90ec8cbd25f21a3a0512cea3c882
  name: nodeoverlays.karpenter.sh
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    sha256: dcb857273b453e4c740599cc27bbbc34d778175871277f27cfefcbda96635bea
  name: capacitybuffers.autoscaling.x-k8s.io
