# A worker as NVCF runs it, before injection.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      initContainers:
        - name: init
          image: registry.example/worker-init:3

      containers:
        - name: llm-worker # reaches the router
          image: registry.example/llm-worker:3
          resources:
            limits: {cpu: "2", memory: 4Gi, nvidia.com/gpu: 1}
