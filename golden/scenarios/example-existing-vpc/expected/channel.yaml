kind: Addons
metadata:
  name: kops-karpenter
spec:
  addons:
  - manifest: manifests/crds.yaml
    manifestHash: 2045ca0f70bef36a6a200424c8a36eeb8fcab3da2054d7c9604e5ebb2165a645
    name: crds.kops-karpenter
    selector:
      addon.kops.k8s.io/name: crds.kops-karpenter
      app.kubernetes.io/managed-by: kops-karpenter
  - manifest: manifests/controller.yaml
    manifestHash: 5654e253f0eda690e40073317901e561e6775e522724eff963581ae98ef20ac4
    name: controller.kops-karpenter
    prune:
      kinds:
      - group: apps
        kind: Deployment
        labelSelector: addon.kops.k8s.io/name=controller.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
        namespaces:
        - kube-system
      - kind: Service
        labelSelector: addon.kops.k8s.io/name=controller.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
        namespaces:
        - kube-system
      - group: policy
        kind: PodDisruptionBudget
        labelSelector: addon.kops.k8s.io/name=controller.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
        namespaces:
        - kube-system
      - kind: ServiceAccount
        labelSelector: addon.kops.k8s.io/name=controller.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
        namespaces:
        - kube-system
      - group: rbac.authorization.k8s.io
        kind: ClusterRole
        labelSelector: addon.kops.k8s.io/name=controller.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
      - group: rbac.authorization.k8s.io
        kind: ClusterRoleBinding
        labelSelector: addon.kops.k8s.io/name=controller.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
      - group: rbac.authorization.k8s.io
        kind: Role
        labelSelector: addon.kops.k8s.io/name=controller.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
        namespaces:
        - kube-system
      - group: rbac.authorization.k8s.io
        kind: RoleBinding
        labelSelector: addon.kops.k8s.io/name=controller.kops-karpenter,app.kubernetes.io/managed-by=kops-karpenter
        namespaces:
        - kube-system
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
      addon.kops.k8s.io/name: controller.kops-karpenter
      app.kubernetes.io/managed-by: kops-karpenter
  - manifest: manifests/pools.yaml
    manifestHash: 175f229e1e8518e4dc382a576390034ff329268b26a4c9dee27e7adc13a5ebd6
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
