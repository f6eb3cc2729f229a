# Merges the shards of job.yaml once they have ended. Set the image, and SEED to that run's.
apiVersion: batch/v1
kind: Job
metadata:
  name: turnpace-merge
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: merge
          image: registry.example.com/turnpace:0.1.0
          args:
            - merge
            - /results/seed-$(SEED)
            - --output-dir=/results/seed-$(SEED)/merged
          env:
            - name: SEED
              value: unset
          resources:
            requests: { cpu: "1", memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: results, mountPath: /results }
      volumes:
        - name: results
          persistentVolumeClaim: { claimName: turnpace-results }
