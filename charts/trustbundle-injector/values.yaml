# The private CAs, as PEM. Give them with --set-file ca=corp-ca.pem.
ca: ""

# Wire every namespace that has not opted out, and not only those with the label. It needs
# Kubernetes 1.28.
allNamespaces: false
# The value of the label trustbundle.github.io/inject that this release serves.
profile: enabled

# Both images are built with "make image". An empty tag is the chart's appVersion.
image:
  repository: registry.example/trustctl
  tag: ""
  pullPolicy: IfNotPresent
installer:
  image:
    repository: registry.example/installer
    tag: ""
  # Names of pull secrets to add to wired Pods. Each namespace needs its own copy.
  imagePullSecrets: []

# A registry that takes the place of the one in both repositories.
mirror: ""
# Pull secrets for the webhook's own Pods, as in a Pod: [{name: regcred}].
imagePullSecrets: []

# CAs to take out of each container's stores. Give them with --set-file distrust=old-ca.pem. In a list,
# each item is PEM, or the SHA-256 of one certificate.
distrust: []
# The clients that must be able to load each CA: gnutls, go, java, openssl or rustls.
forClients: []
# Directories to search for stores as well, and directories to leave alone.
withDirs: []
withoutDirs: []
# How many stores of each container can gain the CAs. null is 12.
slots: null
# Mount the installer's image as a volume, which saves an init container.
imageVolume: false

# More flags for "trustctl webhook", such as --copy-resources, or a --from-secret beside ca or in its place.
extraArgs: []
# Namespaces to leave alone, besides kube-system and the release's own.
skipNamespaces: []

# The webhook's own certificate. By default the chart makes one that lasts ten years, and keeps it
# across upgrades. That needs Helm's lookup, which "helm template" and Argo CD lack: there, use
# cert-manager.
certManager:
  enabled: false
  # Empty for a self-signed issuer that the chart makes. Another one must fill in ca.crt.
  issuerRef: {}

# The API server of a private GKE cluster reaches only 443 and 10250. Some networks need hostNetwork.
port: 8443
hostNetwork: false
# For the MutatingWebhookConfiguration. AKS needs {admissions.enforcer/disabled: "true"}.
webhookAnnotations: {}

# "helm test" starts a wired Pod in a namespace that it makes. Name one that exists if the Pod needs
# a pull secret or a source of CAs there.
testNamespace: ""

# These need the Prometheus operator. The labels are those that your Prometheus selects by.
monitoring:
  serviceMonitor: false
  alerts: false
  labels: {}

replicas: 2
timeoutSeconds: 10
podDisruptionBudget:
  enabled: true
resources:
  requests: {cpu: 20m, memory: 32Mi}
  limits: {memory: 128Mi}
# On OpenShift, the webhook and the installer leave their UIDs to the platform. null asks the cluster
# whether it is one. "helm template" cannot ask, so set it there.
openShift: null
# The webhook's UID. null leaves it to the platform.
runAsUser: 65532
priorityClassName: ""
podAnnotations: {}
podLabels: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
