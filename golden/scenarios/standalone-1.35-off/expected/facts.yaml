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
      workers: 284d6d5c4b5928c8
  instanceGroups:
    workers:
      rootDeviceName: /dev/sda1
      userData: |
        #!/bin/bash
        echo "== nodeup: the script that kops wrote for this group =="
  kopsVersion: 1.35.2
