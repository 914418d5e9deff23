kind: Addons
metadata:
  name: kops-karpenter
spec:
  addons:
  - manifest: manifests/patcher.yaml
    manifestHash: 6dbfa17e0e485d7b9d675d701eb7a47e814362add5d79cd439dc7c45b8faa6c5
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
    manifestHash: 9df727d80fe50455ad1324dda3b528b8c7c168d2585fc02183c383337b3fa417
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
