kind: Addons
metadata:
  name: kops-karpenter
spec:
  addons:
  - manifest: manifests/patcher.yaml
    manifestHash: 3763e4a8665db9f74b73f839e85f660934d89d12bf4e8e72cc10aa6dbd22f92e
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
