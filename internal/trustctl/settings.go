package trustctl

import (
	"reflect"
	"slices"

	"github.com/spf13/pflag"

	"github.com/trustbundle/installer/internal/wiring"
	"github.com/trustbundle/installer/trustbundle"
	"github.com/trustbundle/installer/trustbundle/inject"
)

// A setting is the flag for one field of [inject.Config]. Parsing, --update and the
// wording of errors all follow from it.
type setting struct {
	flag, field, usage string
	// related are other flags that may mend an error about it.
	related []string
}

// sharedSettings returns those of inject, webhook and policy, in the order of their help.
func sharedSettings() []setting {
	return []setting{
		{flag: "image-pull-secret", field: "ImagePullSecrets", usage: "add the pull secret `NAME` to the Pod; repeatable"},
		{flag: "exclude", field: "Exclude", usage: "leave the container `NAME` alone; repeatable"},
		{flag: "container", field: "Containers", usage: "wire only the container `NAME`; repeatable"},
		{
			flag: "from-configmap", field: "FromConfigMaps",
			usage: "trust what the ConfigMap `NAME[:KEY]` holds (default key ca.crt); repeatable",
		},
		{flag: "from-secret", field: "FromSecrets", usage: "trust what the Secret `NAME[:KEY]` holds (default key ca.crt); repeatable"},
		{flag: "from-cluster-trust-bundle", field: "FromClusterTrustBundles", usage: "trust what the ClusterTrustBundle `NAME` holds; repeatable"},
		{
			flag: "expected-fingerprint", field: "Pins", related: []string{"--unpinned"},
			usage: "require those sources, all together, to have the fingerprint `PIN`; repeatable",
		},
		{flag: "unpinned", field: "Unpinned", usage: "trust those sources whatever they hold"},
		clientSetting(),
		{flag: "with-env", field: "WithEnv", usage: "point the variable `NAME` at the CAs too; repeatable"},
		{flag: "without-env", field: "WithoutEnv", usage: "leave the variable `NAME` alone; repeatable"},
		{flag: "with-dir", field: "WithDirs", usage: "look for stores in `DIR` too; repeatable"},
		{flag: "without-dir", field: "WithoutDirs", usage: "leave the stores in `DIR` alone; repeatable"},
		{flag: "slots", field: "Slots", usage: "reach up to `N` stores in each container (default 12)"},
		{
			flag: "mount-path", field: "MountPath",
			usage: "mount a whole trust store at `DIR` too; for NVCF, the bundle's place (default /etc/ssl/certs)",
		},
		{flag: "image-volume", field: "ImageVolume", usage: "mount the installer's image as a volume, which saves an init container"},
		{
			flag: "run-as-user", field: "RunAsUser",
			usage: "run the installer's image as `UID`, or \"none\" for OpenShift (default the Pod's, else 65532)",
		},
		{
			flag: "copy-resources", field: "CopyResources",
			usage: "give each step its container's CPU and memory, for a LimitRange's minimum",
		},
		{
			flag: "watch", field: "Watch", related: []string{"--ca", "--configmap-hash"},
			usage: "run the installer as a sidecar that follows its source",
		},
		{flag: "sidecar-cpu", field: "SidecarCPU", related: []string{"--watch"}, usage: "give each sidecar the CPU `QUANTITY`"},
		{flag: "sidecar-memory", field: "SidecarMemory", related: []string{"--watch"}, usage: "give each sidecar the memory `QUANTITY`"},
		{flag: "store", field: "Store", usage: "for NVCF, install a whole trust store, and set the common clients' variables"},
		{flag: "additive", field: "Additive", usage: "add the CAs to each container's own stores (the default)"},
	}
}

// configMapSettings returns those that only inject has.
func configMapSettings() []setting {
	return []setting{
		{flag: "configmap-name", field: "ConfigMapName", usage: "put the CAs into the ConfigMap `NAME` (default nvcf-transport-trust-bundle)"},
		{flag: "configmap-hash", field: "HashConfigMapName", usage: "put the CAs into an immutable ConfigMap that is named by their pin"},
	}
}

func imageSetting() setting {
	return setting{flag: "image", field: "Image", usage: "run the installer from `IMAGE`"}
}

func clientSetting() setting {
	return setting{
		flag: "for-client", field: "ForClients",
		usage: "the client `NAME` must load each CA: gnutls, go, java, openssl or rustls; repeatable " +
			"(default gnutls, and rustls for NVCF's worker)",
	}
}

func profileSetting() setting {
	return setting{flag: "profile", field: "Profile", usage: "wire the Pods whose label " + wiring.Label + " has the value `NAME`"}
}

func allSettings() []setting {
	return slices.Concat(sharedSettings(), configMapSettings(), []setting{imageSetting(), profileSetting()})
}

// in returns the setting's field of a Config.
func (s setting) in(cfg *inject.Config) reflect.Value {
	return reflect.ValueOf(cfg).Elem().FieldByName(s.field)
}

// register makes the flag write to its field of cfg. What that holds now is the default.
func (s setting) register(f *pflag.FlagSet, cfg *inject.Config) {
	switch field := s.in(cfg).Addr().Interface().(type) {
	case *bool:
		f.BoolVar(field, s.flag, *field, s.usage)
	case *string:
		f.StringVar(field, s.flag, *field, s.usage)
	case *int:
		f.IntVar(field, s.flag, *field, s.usage)
	case *[]string:
		f.StringArrayVar(field, s.flag, *field, s.usage)
	case *inject.UID:
		f.Var((*uidFlag)(field), s.flag, s.usage)
	case *[]inject.ConfigMapKeyRef:
		f.Var(keyRefsFlag(field), s.flag, s.usage)
	case *[]inject.SecretKeyRef:
		f.Var(keyRefsFlag(field), s.flag, s.usage)
	case *[]trustbundle.BundleFingerprint:
		f.Var(pinsFlag(field), s.flag, s.usage)
	case *[]trustbundle.Client:
		f.Var(clientsFlag(field), s.flag, s.usage)
	default:
		panic("no kind of flag for the field " + s.field)
	}
}

// flagsFor returns the flag for a field of [inject.Config], and then any others that bear on it.
func flagsFor(field string) []string {
	if field == "Distrust" || field == "DistrustIdentities" {
		return []string{"--distrust"}
	}
	for _, s := range allSettings() {
		if s.field == field {
			return append([]string{"--" + s.flag}, s.related...)
		}
	}
	return nil
}
