// Package cafile takes the CA files out of what an operator holds: a Secret, a
// ConfigMap, a ClusterTrustBundle, a List of those, or a kubeconfig.
package cafile

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/cert/certfields"
	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/kube/manifest"
	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
)

// Unpack returns the files in f, with one to skip for each thing that is left
// out, or f itself if it is none of these forms. A kubeconfig may name other
// files, which are read with readFile.
func Unpack(f input.File, readFile func(path string) ([]byte, error)) ([]input.File, error) {
	objects, err := objectsIn(f)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(objects, holdsCAs) {
		return []input.File{f}, nil
	}
	u := unpacker{name: f.Name, readFile: readFile}
	for _, o := range objects {
		if err := u.object(o); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(u.files, func(f input.File) bool { return f.Skip == "" }) {
		err := fmt.Errorf("%s: no certificate: no key of its objects holds a CA", printable.String(f.Name))
		return nil, hint.With(err, "check that this is the right object; of a TLS Secret only ca.crt is read")
	}
	return u.files, nil
}

// objectsIn returns none unless f is YAML or JSON with nothing but objects in it.
func objectsIn(f input.File) (objects []manifest.Object, err error) {
	text := yamldoc.ToUTF8(f.Data)
	if !bytes.Contains(text, []byte("kind")) && !bytes.Contains(text, []byte("clusters")) {
		return nil, nil
	}
	docs, err := yamldoc.Parse(f.Name, f.Data)
	if err != nil && isMeantAsAnObject(f.Data) {
		return nil, err
	}
	for _, d := range docs {
		for o := range manifest.Objects(d.Root, nil) {
			if o.Kind == "" && yamldoc.IsSequence(yamldoc.Get(o.Node, "clusters")) {
				o.Kind = "Config"
			}
			if o.Kind == "" {
				return nil, nil
			}
			objects = append(objects, o)
		}
	}
	return objects, nil
}

// isMeantAsAnObject tells a damaged one from a CA file that is no YAML at all.
func isMeantAsAnObject(data []byte) bool {
	_, err := certfile.Decode(data)
	var refusal *certfile.Error
	return errors.As(err, &refusal) && refusal.Kind == certfile.Kubernetes
}

func holdsCAs(o manifest.Object) bool {
	return slices.Contains([]string{"Secret", "ConfigMap", "ClusterTrustBundle", "Config"}, o.Kind)
}

type unpacker struct {
	name     string
	readFile func(path string) ([]byte, error)
	files    []input.File
}

func (u *unpacker) nameOf(parts ...string) string {
	return u.name + "[" + strings.Join(parts, "/") + "]"
}

func (u *unpacker) object(o manifest.Object) error {
	switch o.Kind {
	case "Secret":
		return u.keys(o, "data", "stringData")
	case "ConfigMap":
		return u.keys(o, "binaryData", "data")
	case "Config":
		return u.kubeconfig(o)
	case "ClusterTrustBundle":
		text := yamldoc.Text(yamldoc.Get(o.Node, "spec", "trustBundle"))
		u.files = append(u.files, input.File{Name: u.nameOf(o.Name()), Data: []byte(text)})
	default:
		u.files = append(u.files, input.File{Name: u.nameOf(o.Name()), Skip: "it is a " + o.Kind})
	}
	return nil
}

// keys reads a field of base64 values and one of text, which wins as in the API server.
func (u *unpacker) keys(o manifest.Object, encoded, plain string) error {
	values := yamldoc.Overlay(yamldoc.Get(o.Node, encoded), yamldoc.Get(o.Node, plain))
	if !yamldoc.IsMapping(values) {
		values = yamldoc.Get(o.Node, encoded)
	}
	hasTLSType := yamldoc.Text(yamldoc.Get(o.Node, "type")) == "kubernetes.io/tls"
	isTLS := o.Kind == "Secret" && (hasTLSType || yamldoc.Get(values, "tls.crt") != nil)
	isPlain := map[string]bool{}
	for _, p := range yamldoc.Pairs(yamldoc.Get(o.Node, plain)) {
		isPlain[yamldoc.Text(p.Key)] = true
	}
	for _, p := range yamldoc.Pairs(values) {
		key := yamldoc.Text(p.Key)
		f := input.File{Name: u.nameOf(o.Name(), key), Data: []byte(yamldoc.Text(p.Value))}
		if isTLS && key != "ca.crt" {
			u.files = append(u.files, input.File{Name: f.Name, Skip: "of a TLS Secret only ca.crt is read"})
			continue
		}
		if !isPlain[key] {
			if err := decode(&f); err != nil {
				return err
			}
		}
		f.Skip = reasonToSkip(key, f.Data, o.Kind == "Secret")
		u.files = append(u.files, f)
	}
	return nil
}

func decode(f *input.File) error {
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(string(f.Data)), ""))
	if err != nil {
		return hint.With(
			fmt.Errorf("%s: the value is not base64", printable.String(f.Name)),
			"get the object again; for a kubeconfig, with kubectl config view --raw",
		)
	}
	f.Data = data
	return nil
}

// reasonToSkip returns "" for a value that is meant as CAs, damaged or not.
func reasonToSkip(key string, value []byte, inSecret bool) string {
	file, err := certfile.Decode(value)
	var refusal *certfile.Error
	errors.As(err, &refusal)
	isLeaf := func(e certfile.Entry) bool {
		fields, _ := certfields.Parse(e.DER) // it passed when it was decoded
		return !fields.Profile().CA
	}
	switch {
	case err == nil && inSecret && key != "ca.crt" && slices.ContainsFunc(file.Entries, isLeaf):
		return "it holds a certificate that is no CA"
	case err == nil, bytes.Contains(value, []byte("CERTIFICATE-----")):
		return ""
	case refusal != nil && refusal.Kind == certfile.PrivateKey && inSecret:
		return "it holds a private key"
	case refusal != nil && (refusal.Kind == certfile.PrivateKey || refusal.Kind == certfile.NeedsPassword):
		return ""
	case len(value) > 0 && slices.Contains(strings.Fields(input.Extensions), strings.ToLower(filepath.Ext(key))):
		return ""
	}
	return "it holds no certificate"
}

func (u *unpacker) kubeconfig(o manifest.Object) error {
	for _, entry := range yamldoc.Items(yamldoc.Get(o.Node, "clusters")) {
		f := input.File{Name: u.nameOf(yamldoc.Text(yamldoc.Get(entry, "name")))}
		f.Data = []byte(yamldoc.Text(yamldoc.Get(entry, "cluster", "certificate-authority-data")))
		path := yamldoc.Text(yamldoc.Get(entry, "cluster", "certificate-authority"))
		var err error
		switch {
		case string(f.Data) == "DATA+OMITTED", string(f.Data) == "REDACTED":
			err = hint.With(fmt.Errorf("%s: kubectl has redacted this cluster's CA", printable.String(f.Name)),
				"print it whole: kubectl config view --raw --minify")
		case len(f.Data) > 0:
			err = decode(&f)
		case path == "":
			f.Skip = "this cluster names no CA"
		case filepath.IsAbs(path):
			f.Data, err = u.readFile(path)
		default:
			f.Data, err = u.readFile(filepath.Dir(u.name) + string(filepath.Separator) + path)
		}
		if err != nil {
			return err
		}
		u.files = append(u.files, f)
	}
	return nil
}
