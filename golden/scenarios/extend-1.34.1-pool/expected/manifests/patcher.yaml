apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    addon.kops.k8s.io/name: patcher.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: kops-karpenter-patcher
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    addon.kops.k8s.io/name: patcher.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: kops-karpenter-patcher
  namespace: kube-system
rules:
- apiGroups:
  - apps
  resourceNames:
  - karpenter
  resources:
  - deployments
  verbs:
  - get
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    addon.kops.k8s.io/name: patcher.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: kops-karpenter-patcher
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kops-karpenter-patcher
subjects:
- kind: ServiceAccount
  name: kops-karpenter-patcher
  namespace: kube-system
---
apiVersion: v1
data:
  deployment.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: karpenter
      namespace: kube-system
    spec:
      template:
        spec:
          containers:
          - env:
            - name: INTERRUPTION_QUEUE
              value: extend-example-com-karpenter
            name: controller
kind: ConfigMap
metadata:
  labels:
    addon.kops.k8s.io/name: patcher.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: kops-karpenter-patcher
  namespace: kube-system
---
apiVersion: batch/v1
kind: CronJob
metadata:
  labels:
    addon.kops.k8s.io/name: patcher.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: kops-karpenter-patcher
  namespace: kube-system
spec:
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      activeDeadlineSeconds: 300
      backoffLimit: 0
      template:
        spec:
          containers:
          - args:
            - apply
            - --server-side
            - --field-manager=kops-karpenter
            - --filename=/patches
            image: registry.k8s.io/kubectl:v1.34.11
            name: kubectl
            resources:
              limits:
                memory: 256Mi
              requests:
                cpu: 10m
                memory: 64Mi
            securityContext:
              allowPrivilegeEscalation: false
              capabilities:
                drop:
                - ALL
              readOnlyRootFilesystem: true
            volumeMounts:
            - mountPath: /patches
              name: patches
              readOnly: true
          nodeSelector:
            kubernetes.io/os: linux
            node-role.kubernetes.io/control-plane: ""
          restartPolicy: Never
          securityContext:
            runAsGroup: 65532
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile:
              type: RuntimeDefault
          serviceAccountName: kops-karpenter-patcher
          tolerations:
          - key: node-role.kubernetes.io/control-plane
            operator: Exists
          - key: CriticalAddonsOnly
            operator: Exists
          volumes:
          - configMap:
              name: kops-karpenter-patcher
            name: patches
  schedule: '*/2 * * * *'
  startingDeadlineSeconds: 120
  successfulJobsHistoryLimit: 1
