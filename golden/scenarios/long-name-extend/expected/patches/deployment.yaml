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
          value: a-cluster-with-a-very-long-name-in-the-platform-engineering-department-eu-7tsvc0
        name: controller
