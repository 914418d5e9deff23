kind: Addons
metadata:
  name: kops-karpenter
spec:
  addons:
  - manifest: manifests/patcher.yaml
    manifestHash: 2a53276e072493419b5760b9e99c7f15225a90b7422db49ce6f322be4a5e04a0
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
  - manifest: manifests/pools.yaml
    manifestHash: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
    name: pools.kops-karpenter
    prune:
      kinds:
      - group: karpenter.sh
        kind: NodePool
        labelSelector: addon.kops.k8s.io/name=pools.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
      - group: karpenter.k8s.aws
        kind: EC2NodeClass
        labelSelector: addon.kops.k8s.io/name=pools.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
    selector:
      addon.kops.k8s.io/name: pools.kops-karpenter
      app.kubernetes.io/managed-by: kops-karpenter
