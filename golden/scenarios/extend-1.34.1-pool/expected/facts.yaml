apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: extend.example.com
spec:
  accountID: "123456789012"
  history:
    classes:
      workers:
        revision: 2
    nodeConfigs:
      workers: 2d9db2eb4482cc2f
  instanceGroups:
    workers:
      rootDeviceName: /dev/sda1
      userData: |
        #!/bin/bash
        echo "== nodeup: the script that kops wrote for this group =="
  kopsVersion: 1.34.1
