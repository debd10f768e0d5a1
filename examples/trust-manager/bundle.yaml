# trust-manager copies this Bundle into a ConfigMap called corp-ca in each namespace.
# Leave useDefaultCAs out. Each image keeps its own public roots, and these would change the pin.
apiVersion: trust.cert-manager.io/v1alpha1
kind: Bundle
metadata:
  name: corp-ca
spec:
  sources:
    - secret: {name: corp-ca, key: ca.crt}
  target:
    configMap: {key: ca.crt}
