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
      workers: d374577e00ac2b90
  instanceGroups:
    workers:
      rootDeviceName: /dev/sda1
      userData: |
        #!/bin/bash
        echo "== nodeup: the script that kops wrote for this group =="
  kopsVersion: 1.34.2
