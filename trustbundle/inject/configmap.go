package inject

// hashSuffixBytes of the pin go into a hashed name. The whole pin is still
// checked, so they only have to keep honest revisions apart.
const hashSuffixBytes = 6

type configMap struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name        string            `json:"name"`
		Namespace   string            `json:"namespace,omitempty"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Immutable bool              `json:"immutable,omitempty"`
	Data      map[string]string `json:"data"`
}

// ConfigMap returns, as JSON, the ConfigMap that wired Pods in a namespace
// mount: the canonical PEM and its pin. The namespace may be "". It returns nil
// if the Pods need none, with a Secret or with [ModeSystem].
func (in *Injector) ConfigMap(namespace string) []byte {
	if in.cfg.Mode == ModeSystem || in.cfg.Secret.Name != "" {
		return nil
	}
	cm := configMap{
		APIVersion: "v1", Kind: "ConfigMap", Immutable: in.cfg.HashConfigMapName,
		Data: map[string]string{in.cfg.ConfigMapKey: string(in.cfg.Bundle.PEM()), pinKey: in.cfg.Fingerprint.String()},
	}
	cm.Metadata.Name, cm.Metadata.Namespace = in.cfg.ConfigMapName, namespace
	// There is no helm.sh/resource-policy: keep, which makes Helm 3's rollback fail.
	cm.Metadata.Annotations = map[string]string{Annotation: recordVersion}
	return toJSON(cm)
}
