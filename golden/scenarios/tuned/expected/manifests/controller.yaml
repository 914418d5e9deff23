apiVersion: v1
automountServiceAccountToken: false
kind: ServiceAccount
metadata:
  labels:
    addon.kops.k8s.io/name: controller.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: karpenter
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    addon.kops.k8s.io/name: controller.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: karpenter
rules:
- apiGroups:
  - karpenter.sh
  resources:
  - nodeclaims
  - nodeclaims/status
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
- apiGroups:
  - karpenter.sh
  resources:
  - nodepools
  - nodepools/status
  - nodeoverlays/status
  verbs:
  - get
  - list
  - watch
  - update
  - patch
- apiGroups:
  - karpenter.sh
  resources:
  - nodeoverlays
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - karpenter.k8s.aws
  resources:
  - ec2nodeclasses
  verbs:
  - get
  - list
  - watch
  - update
  - patch
- apiGroups:
  - karpenter.k8s.aws
  resources:
  - ec2nodeclasses/status
  verbs:
  - update
  - patch
- apiGroups:
  - autoscaling.x-k8s.io
  resources:
  - capacitybuffers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - autoscaling.x-k8s.io
  resources:
  - capacitybuffers/status
  verbs:
  - get
  - list
  - watch
  - update
  - patch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
  - update
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
  - delete
  - patch
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - get
  - list
  - watch
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - namespaces
  - persistentvolumeclaims
  - persistentvolumes
  - podtemplates
  - replicationcontrollers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - daemonsets
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - autoscaling.k8s.io
  resources:
  - verticalpodautoscalers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - resource.k8s.io
  resources:
  - deviceclasses
  - resourceclaims
  - resourceslices
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - storage.k8s.io
  resources:
  - csinodes
  - storageclasses
  - volumeattachments
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    addon.kops.k8s.io/name: controller.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: karpenter
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: karpenter
subjects:
- kind: ServiceAccount
  name: karpenter
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    addon.kops.k8s.io/name: controller.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: karpenter
  namespace: kube-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - watch
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - karpenter-leader-election
  resources:
  - leases
  verbs:
  - update
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    addon.kops.k8s.io/name: controller.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: karpenter
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: karpenter
subjects:
- kind: ServiceAccount
  name: karpenter
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    addon.kops.k8s.io/name: controller.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: karpenter-dns
  namespace: kube-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - kube-dns
  resources:
  - services
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    addon.kops.k8s.io/name: controller.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: karpenter-dns
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: karpenter-dns
subjects:
- kind: ServiceAccount
  name: karpenter
  namespace: kube-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    addon.kops.k8s.io/name: controller.kops-karpenter
    app.kubernetes.io/instance: karpenter
    app.kubernetes.io/managed-by: kops-karpenter
    app.kubernetes.io/name: karpenter
  name: karpenter
  namespace: kube-system
spec:
  replicas: 1
  revisionHistoryLimit: 3
  selector:
    matchLabels:
      app.kubernetes.io/instance: karpenter
      app.kubernetes.io/name: karpenter
  strategy:
    rollingUpdate:
      maxUnavailable: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: karpenter
        app.kubernetes.io/name: karpenter
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels:
                app.kubernetes.io/instance: karpenter
                app.kubernetes.io/name: karpenter
            topologyKey: kubernetes.io/hostname
      automountServiceAccountToken: true
      containers:
      - env:
        - name: KARPENTER_SERVICE
          value: karpenter
        - name: SYSTEM_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: CPU_REQUESTS
          valueFrom:
            resourceFieldRef:
              divisor: 1m
              resource: requests.cpu
        - name: MEMORY_LIMIT
          valueFrom:
            resourceFieldRef:
              divisor: "1"
              resource: limits.memory
        - name: AWS_WEB_IDENTITY_TOKEN_FILE
          value: /var/run/secrets/amazonaws.com/token
        - name: AWS_ROLE_ARN
          value: arn:aws:iam::123456789012:role/kubernetes/standalone.example.com-karpenter
        - name: AWS_REGION
          value: eu-west-1
        - name: FEATURE_GATES
          value: ReservedCapacity=true,SpotToSpotConsolidation=false,NodeRepair=true,NodeOverlay=false,StaticCapacity=true,CapacityBuffer=false,TerminateFirstDrift=false,TerminateFirstRepair=false,PodDeletionCostManagement=true
        - name: AWS_FEATURE_GATES
          value: NodeClassCEL=false,DRANVIDIAGPU=true,DRAEFA=true,RebootForRepair=true
        - name: http_proxy
          value: http://proxy.example.com:3128
        - name: https_proxy
          value: http://proxy.example.com:3128
        - name: NO_PROXY
          value: .example.com,10.20.0.0/16,100.64.0.0/10,100.64.0.1,127.0.0.1,169.254.169.254,localhost,standalone.example.com
        - name: no_proxy
          value: .example.com,10.20.0.0/16,100.64.0.0/10,100.64.0.1,127.0.0.1,169.254.169.254,localhost,standalone.example.com
        - name: CLUSTER_NAME
          value: standalone.example.com
        - name: CLUSTER_ENDPOINT
          value: https://api.internal.standalone.example.com
        - name: LOG_LEVEL
          value: debug
        - name: LOG_OUTPUT_PATHS
          value: stdout
        - name: LOG_ERROR_OUTPUT_PATHS
          value: stderr
        - name: METRICS_PORT
          value: "8080"
        - name: HEALTH_PROBE_PORT
          value: "8081"
        - name: BATCH_MAX_DURATION
          value: 30s
        - name: BATCH_IDLE_DURATION
          value: 1s
        - name: PREFERENCE_POLICY
          value: Respect
        - name: MIN_VALUES_POLICY
          value: Strict
        - name: VM_MEMORY_OVERHEAD_PERCENT
          value: "0.06"
        - name: RESERVED_ENIS
          value: "0"
        - name: IGNORE_DRA_REQUESTS
          value: "false"
        - name: AMI_REFRESH_INTERVAL
          value: 1m
        - name: SUBNET_REFRESH_INTERVAL
          value: 1m
        - name: SECURITY_GROUP_REFRESH_INTERVAL
          value: 1m
        - name: INTERRUPTION_QUEUE
          value: standalone-example-com-karpenter
        - name: GOGC
          value: "50"
        image: registry.example.com/mirror/public.ecr.aws-karpenter-controller:1.15.3
        livenessProbe:
          httpGet:
            path: /healthz
            port: http
          initialDelaySeconds: 30
          timeoutSeconds: 30
        name: controller
        ports:
        - containerPort: 8080
          name: http-metrics
          protocol: TCP
        - containerPort: 8081
          name: http
          protocol: TCP
        readinessProbe:
          httpGet:
            path: /readyz
            port: http
          initialDelaySeconds: 5
          timeoutSeconds: 30
        resources:
          limits:
            memory: 3Gi
          requests:
            cpu: "1"
            memory: 2Gi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsGroup: 65532
          runAsNonRoot: true
          runAsUser: 65532
        volumeMounts:
        - mountPath: /var/run/secrets/amazonaws.com/
          name: token-amazonaws-com
          readOnly: true
      dnsPolicy: Default
      nodeSelector:
        kubernetes.io/os: linux
        node-role.kubernetes.io/control-plane: ""
      priorityClassName: system-cluster-critical
      securityContext:
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: karpenter
      tolerations:
      - key: node-role.kubernetes.io/control-plane
        operator: Exists
      - key: CriticalAddonsOnly
        operator: Exists
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/instance: karpenter
            app.kubernetes.io/name: karpenter
        maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: token-amazonaws-com
        projected:
          sources:
          - serviceAccountToken:
              audience: amazonaws.com
              expirationSeconds: 86400
              path: token
---
apiVersion: v1
kind: Service
metadata:
  labels:
    addon.kops.k8s.io/name: controller.kops-karpenter
    app.kubernetes.io/instance: karpenter
    app.kubernetes.io/managed-by: kops-karpenter
    app.kubernetes.io/name: karpenter
  name: karpenter
  namespace: kube-system
spec:
  ports:
  - name: http-metrics
    port: 8080
    protocol: TCP
    targetPort: http-metrics
  selector:
    app.kubernetes.io/instance: karpenter
    app.kubernetes.io/name: karpenter
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    addon.kops.k8s.io/name: controller.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
  name: karpenter
  namespace: kube-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/instance: karpenter
      app.kubernetes.io/name: karpenter
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  labels:
    addon.kops.k8s.io/name: controller.kops-karpenter
    app.kubernetes.io/managed-by: kops-karpenter
    release: prometheus
  name: karpenter
  namespace: kube-system
spec:
  endpoints:
  - path: /metrics
    port: http-metrics
  selector:
    matchLabels:
      app.kubernetes.io/name: karpenter
