# One workload of each kind that trustctl inject knows.
apiVersion: v1
kind: Pod
metadata: {name: pod}
spec:
  containers:
    - name: llm-worker
      image: worker
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: deployment}
spec:
  selector: {matchLabels: {app: w}}
  template:
    metadata: {labels: {app: w}}
    spec:
      containers:
        - {name: llm-worker, image: worker}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: statefulset}
spec:
  selector: {matchLabels: {app: w}}
  template:
    metadata: {labels: {app: w}}
    spec:
      containers:
        - {name: llm-worker, image: worker}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: daemonset}
spec:
  selector: {matchLabels: {app: w}}
  template:
    metadata: {labels: {app: w}}
    spec:
      containers:
        - {name: llm-worker, image: worker}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: replicaset}
spec:
  selector: {matchLabels: {app: w}}
  template:
    metadata: {labels: {app: w}}
    spec:
      containers:
        - {name: llm-worker, image: worker}
---
apiVersion: batch/v1
kind: Job
metadata: {name: job}
spec:
  template:
    metadata: {labels: {app: w}}
    spec:
      restartPolicy: Never
      containers:
        - {name: llm-worker, image: worker}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: cronjob}
spec:
  schedule: "0 * * * *"
  jobTemplate:
    spec:
      template:
        metadata: {labels: {app: w}}
        spec:
          restartPolicy: Never
          containers:
            - {name: llm-worker, image: worker}
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata: {name: listed}
    spec:
      containers:
        - {name: llm-worker, image: worker}
---
apiVersion: workloads.example/v1
kind: Rollout
metadata: {name: rollout}
spec:
  template:
    metadata: {labels: {app: w}}
    spec:
      containers:
        - {name: llm-worker, image: worker}
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: leaderworkerset}
spec:
  leaderWorkerTemplate:
    leaderTemplate: &template
      metadata: {labels: {app: w}}
      spec:
        containers:
          - {name: llm-worker, image: worker}
    workerTemplate: *template
