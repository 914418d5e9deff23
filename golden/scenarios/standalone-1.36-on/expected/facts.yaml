apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: standalone.example.com
spec:
  accountID: "123456789012"
  history:
    classes:
      workers:
        revision: 2
    nodeConfigs:
      workers: e6b084e9d1fa7875
  instanceGroups:
    workers:
      rootDeviceName: /dev/sda1
      userData: |
        #!/bin/bash
        echo "== nodeup: the script that kops wrote for this group =="
  kopsVersion: 1.36.2
