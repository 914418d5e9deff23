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
      workers: 415d77974d5f1a21
  instanceGroups:
    workers:
      rootDeviceName: /dev/sda1
      userData: |
        #!/bin/bash
        echo "== nodeup: the script that kops wrote for this group =="
  kopsVersion: 1.37.0
