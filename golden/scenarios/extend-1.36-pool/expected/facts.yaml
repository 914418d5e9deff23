apiVersion: kops-karpenter/v1alpha1
kind: Facts
metadata:
  name: extend.example.com
spec:
  accountID: "123456789012"
  history:
    nodeConfigs:
      workers: e828a94dce27bb70
    patchedGroups:
    - workers
  instanceGroups:
    workers:
      rootDeviceName: /dev/sda1
      userData: |
        #!/bin/bash
        echo "== nodeup: the script that kops wrote for this group =="
  kopsVersion: 1.36.2
