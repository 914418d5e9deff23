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
          value: dev-example-com-karpenter
        name: controller
