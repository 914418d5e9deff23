kind: Addons
metadata:
  name: kops-karpenter
spec:
  addons:
  - manifest: manifests/patcher.yaml
    manifestHash: e5e10eea34f2cacb83a790cc136867fd85cfe395745a77a079a702652d04bdee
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
    manifestHash: 23beb023698a30d7bca368cf97095b09622cee1d2ab056e843e895284dda7fdd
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
