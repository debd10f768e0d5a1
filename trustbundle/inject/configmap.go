package inject

import (
	"fmt"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/internal/wiring/nvcf"
	"github.com/trustbundle/installer/trustbundle"
)

// hashSuffix is what a hashed name ends in. The whole pin is still checked, so
// it only has to keep honest revisions apart.
func hashSuffix(pin trustbundle.BundleFingerprint) string { return fmt.Sprintf("-%x", pin[:6]) }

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
// if the Pods need none: with another source, or with [ModeSystem].
func (in *Injector) ConfigMap(namespace string) []byte {
	source, cas := in.request.Settings.Source, in.request.CAs
	if source.Kind != wiring.OwnConfigMap {
		return nil
	}
	cm := configMap{
		APIVersion: "v1",
		Kind:       "ConfigMap",
		Immutable:  in.immutable,
		Data:       map[string]string{source.Key: string(cas.PEM()), wiring.PinKey: cas.Fingerprint().String()},
	}
	cm.Metadata.Name, cm.Metadata.Namespace = source.Name, namespace
	// There is no helm.sh/resource-policy: keep, which makes Helm 3's rollback fail.
	cm.Metadata.Annotations = map[string]string{Annotation: nvcf.V1{}.String()}
	return toJSON(cm)
}
