# Facts for the group `workers` of any cluster, so that its package needs no assumption.
apiVersion: kops-karpenter/v1alpha1
kind: Facts
spec:
  instanceGroups:
    workers:
      rootDeviceName: /dev/sda1
      userData: |
        #!/bin/bash
        echo "== nodeup: the script that kops wrote for this group =="
