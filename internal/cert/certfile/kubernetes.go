package certfile

import (
	"bytes"
	"slices"
)

// The installer has no YAML parser. It reads a Kubernetes object only where its
// PEM stands in plain sight, and this file makes sure that nothing else in the
// object is then trusted.

// An objectOutline is what the lines of a text say about Kubernetes objects in it.
type objectOutline struct {
	form          string // what to call it; "" if it is no such object
	metadataLines []int  // those that hold a BEGIN marker
	misleading    bool   // it may hold a certificate that is not meant to be trusted
}

func outline(text []byte) objectOutline {
	var o objectOutline
	has := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	// A plain bundle has no colon, and one byte is far quicker to look for than a word.
	if !has(":") || !has("kind") && !has("metadata") && !has(lastApplied) && !has(kubeconfigCA) {
		return o
	}
	switch {
	case has(kubeconfigCA), hasKind(text, "Config"):
		o.form = "a kubeconfig"
	case hasKind(text, "Secret"):
		o.form, o.misleading = "a Kubernetes Secret", has("tls.crt")
	case hasKind(text, "ConfigMap"):
		o.form = "a Kubernetes ConfigMap"
	case hasKind(text, "ClusterTrustBundle"):
		o.form = "a ClusterTrustBundle"
	case has(lastApplied), hasKind(text, "List"):
		o.form = "a Kubernetes object"
	}
	if !isJSONDocument(text) {
		o.findMetadata(text)
	}
	return o
}

const (
	lastApplied  = "last-applied-configuration"
	kubeconfigCA = "certificate-authority-data"
)

// hasKind looks for the field in YAML or JSON, also in that of a typed list.
func hasKind(text []byte, kind string) bool {
	for {
		_, after, found := bytes.Cut(text, []byte("kind"))
		if !found {
			return false
		}
		text = after
		value, isField := bytes.CutPrefix(bytes.TrimLeft(after, `"' `), []byte(":"))
		rest, isKind := bytes.CutPrefix(bytes.TrimLeft(value, `"' `), []byte(kind))
		rest = bytes.TrimPrefix(rest, []byte("List"))
		if isField && isKind && (len(rest) == 0 || !isBase64Digit(rest[0])) {
			return true
		}
	}
}

// findMetadata goes by indentation: a field lasts while lines stand further in.
func (o *objectOutline) findMetadata(text []byte) {
	const outside = -1
	margin, number := outside, 0
	for line := range bytes.Lines(text) {
		number++
		content := bytes.TrimLeft(line, " -")
		indent := len(line) - len(content)
		if bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte(dashes)) {
			indent = len(line) - len(bytes.TrimLeft(line, " "))
		}
		if len(bytes.TrimSpace(line)) == 0 || bytes.HasPrefix(content, []byte("#")) {
			continue
		}
		if indent <= margin {
			margin = outside
		}
		opensMetadata := bytes.HasPrefix(content, []byte("metadata:")) || bytes.HasPrefix(content, []byte(`"metadata":`))
		if margin == outside && opensMetadata {
			margin = indent
		}
		hasBlock := bytes.Contains(line, []byte(beginMarker))
		hasBlockNearMetadata := hasBlock && bytes.Contains(line, []byte("metadata"))
		switch {
		case margin != outside && hasBlock:
			o.metadataLines = append(o.metadataLines, number)
		case margin == outside && (hasBlockNearMetadata || bytes.Contains(line, []byte(lastApplied))):
			o.misleading = true // in flow style, where the field's end cannot be told
		}
	}
}

// check takes the result of decoding the text. It names the object in a
// failure, and fails what would trust a certificate of its metadata.
func (o objectOutline) check(f File, err *Error) (File, *Error) {
	if err == nil && len(o.metadataLines) > 0 {
		var inside, outside []Entry
		for _, e := range f.Entries {
			if _, found := slices.BinarySearch(o.metadataLines, e.Line); found {
				inside = append(inside, e)
			} else {
				outside = append(outside, e)
			}
		}
		err = checkMetadata(inside, outside)
	}
	switch {
	case err == nil && (!o.misleading || o.form == ""):
		return f, nil
	case o.form == "", err != nil && (err.Kind == Kubernetes || err.Blank):
		return File{}, err
	case err != nil && err.Kind == PrivateKey:
		return File{}, &Error{Line: err.Line, Reason: "found a private key in " + o.form, Fix: fixConvert, Kind: Kubernetes}
	}
	return File{}, &Error{
		Reason: "found " + o.form + ", whose CAs must be taken out of it first",
		Fix:    fixConvert,
		Kind:   Kubernetes,
	}
}

// checkMetadata allows a copy in an annotation, as kubectl apply leaves one, but
// no certificate that stands only there.
func checkMetadata(inside, outside []Entry) *Error {
	if len(inside) == 0 {
		return nil
	}
	meant := make(map[string]bool, len(outside))
	for _, e := range outside {
		meant[string(e.DER)] = true
	}
	for _, e := range inside {
		if !meant[string(e.DER)] {
			return &Error{
				Line: e.Line, Fix: fixConvert, Kind: Kubernetes,
				Reason: "found a certificate that stands only in an object's metadata, " +
					"as a retired one does in a ConfigMap's " + lastApplied,
			}
		}
	}
	return nil
}
