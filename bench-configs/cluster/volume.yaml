# Every shard writes here, so the storage class must allow ReadWriteMany.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: turnpace-results
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi
