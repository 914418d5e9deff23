kind: Addons
metadata:
  name: kops-karpenter
spec:
  addons:
  - manifest: manifests/patcher.yaml
    manifestHash: 27da9c9991f1720e28f1d8cb3c71810f5b6b393bbbadd1dff08c2fea0bc77b57
    name: patcher.kops-karpenter
    prune:
      kinds:
      - group: batch
        kind: CronJob
        labelSelector: addon.kops.k8s.io/name=patcher.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
        namespaces:
        - kube-system
      - kind: ConfigMap
        labelSelector: addon.kops.k8s.io/name=patcher.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
        namespaces:
        - kube-system
      - kind: ServiceAccount
        labelSelector: addon.kops.k8s.io/name=patcher.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
        namespaces:
        - kube-system
      - group: rbac.authorization.k8s.io
        kind: ClusterRole
        labelSelector: addon.kops.k8s.io/name=patcher.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
      - group: rbac.authorization.k8s.io
        kind: ClusterRoleBinding
        labelSelector: addon.kops.k8s.io/name=patcher.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
      - group: rbac.authorization.k8s.io
        kind: Role
        labelSelector: addon.kops.k8s.io/name=patcher.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
        namespaces:
        - kube-system
      - group: rbac.authorization.k8s.io
        kind: RoleBinding
        labelSelector: addon.kops.k8s.io/name=patcher.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
        namespaces:
        - kube-system
    selector:
      addon.kops.k8s.io/name: patcher.kops-karpenter
      app.kubernetes.io/managed-by: kops-karpenter
  - manifest: manifests/added-pools.yaml
    manifestHash: 07c1abd00e5c44d9a0854b963cb8572224216c5abbe85827b2eb3a22422f02ea
    name: added-pools.kops-karpenter
    prune:
      kinds:
      - group: karpenter.sh
        kind: NodePool
        labelSelector: addon.kops.k8s.io/name=added-pools.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
      - group: karpenter.k8s.aws
        kind: EC2NodeClass
        labelSelector: addon.kops.k8s.io/name=added-pools.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
    selector:
      addon.kops.k8s.io/name: added-pools.kops-karpenter
      app.kubernetes.io/managed-by: kops-karpenter
