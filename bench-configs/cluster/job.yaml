# One pod for each shard. Set the image, then SEED and START_AT for each run: see docs/clusters.md.
apiVersion: batch/v1
kind: Job
metadata:
  name: turnpace
spec:
  completionMode: Indexed
  # The number of shards: here, in parallelism, and in JOB_COMPLETIONS below.
  completions: 4
  parallelism: 4
  # A shard that fails is not run again, and does not stop the others.
  backoffLimitPerIndex: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: turnpace
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: turnpace
      containers:
        - name: shard
          image: registry.example.com/turnpace:0.1.0
          args:
            - direct
            - --config=/plan/plan.yaml
            - --api-key-env=API_KEY
            - --shard=auto
            - --seed=$(SEED)
            - --start-at=$(START_AT)
            - --output-dir=/results/seed-$(SEED)
          env:
            - name: JOB_COMPLETIONS
              value: "4"
            - name: SEED
              value: unset
            - name: START_AT
              value: unset
            - name: API_KEY
              valueFrom:
                secretKeyRef: { name: turnpace, key: api-key }
          # No CPU limit: a throttled client reads its tokens late.
          resources:
            requests: { cpu: "2", memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: plan, mountPath: /plan, readOnly: true }
            - { name: results, mountPath: /results }
      volumes:
        - name: plan
          configMap: { name: turnpace-plan }
        - name: results
          persistentVolumeClaim: { claimName: turnpace-results }
