package trustctl

import (
	"fmt"
	"path"
	"strings"

	"github.com/spf13/pflag"

	"github.com/trustbundle/installer/internal/kube/manifest"
	"github.com/trustbundle/installer/internal/kube/nvcfvalues"
	"github.com/trustbundle/installer/internal/kube/yamldoc"
)

// functionSettings returns those in kustomize's functionConfig. In the style of a
// ConfigMap, each key is a flag, a values file, or a key of transportTLS.
func functionSettings(name string, stream *yamldoc.Stream, flags *pflag.FlagSet) ([]nvcfvalues.Layer, error) {
	doc, config, err := manifest.FunctionConfig(stream)
	if err != nil || !yamldoc.IsMapping(config) {
		return nil, err
	}
	layers := []nvcfvalues.Layer{
		nvcfvalues.NewLayer(name, doc, config),
		nvcfvalues.NewLayer(name, doc, yamldoc.Get(config, "spec")),
	}
	for _, entry := range yamldoc.Pairs(yamldoc.Get(config, "data")) {
		key, value := yamldoc.Text(entry.Key), yamldoc.Text(entry.Value)
		place := fmt.Sprintf("%s:%d: functionConfig", name, doc.LineOf(entry.Key))
		var more []nvcfvalues.Layer
		switch {
		case flags.Lookup(key) != nil:
			err = setFlag(flags, key, value)
		case path.Ext(key) == ".yaml":
			more, err = nvcfvalues.Parse(key, []byte(value))
		case strings.EqualFold(key, "transportTLS") && yamldoc.IsString(entry.Value):
			more, err = nvcfvalues.Parse(key, []byte(key+":\n  "+strings.ReplaceAll(value, "\n", "\n  ")))
		case yamldoc.IsMapping(entry.Value) && !strings.EqualFold(key, "trustBundle"):
			more = append(more, nvcfvalues.NewLayer(name, doc, yamldoc.Mapping(entry)))
		default:
			more = append(more, nvcfvalues.NewBlockLayer(name, doc, entry))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", place, key, err)
		}
		layers = append(layers, more...)
	}
	return layers, nil
}

// setFlag sets a flag to each line of value, unless the command line has it.
func setFlag(flags *pflag.FlagSet, name, value string) error {
	if flags.Changed(name) {
		return nil
	}
	for line := range strings.Lines(value) {
		if err := flags.Set(name, strings.TrimSpace(line)); err != nil {
			return err
		}
	}
	return nil
}
