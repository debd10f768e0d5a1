package trustbundle

import (
	"bytes"
	"io"

	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/files/input"
)

// Parse reads the certificates in data, which may be PEM in any text encoding,
// DER, PKCS#7, a JKS or PKCS#12 trust store, JSON that holds PEM, a SPIFFE
// bundle, or the base64 of one of those. It neither changes nor keeps data.
//
// A damaged block, a private key, or no certificate at all is a [*ParseError].
// An entry that is commented out, or not trusted for TLS servers, is left out and
// named by [Bundle.Warnings]. The limit on size is 64 MiB.
func Parse(data []byte) (Bundle, error) {
	if len(data) > input.MaxSize {
		return Bundle{}, input.ErrTooLarge
	}
	// The Bundle must not share the caller's memory.
	read := func(string) ([]File, error) { return []File{{Data: bytes.Clone(data)}}, nil }
	return withSkipped(Loader{Read: read}.Load(""))
}

// Load reads files as [Parse] does and returns their union. The limit on size
// is for all of them together.
//
// From a directory, such as a mounted ConfigMap or Secret, it reads the files
// that end in .pem, .crt, .cer, .der, .p7b or .p7c, or if there are none, in .jks,
// .p12 or .pfx, all from one version of the volume. [Bundle.Warnings] names the
// others. A certificate there that is no CA is an error, so that a Secret's
// tls.crt is not trusted by accident.
func Load(paths ...string) (Bundle, error) { return withSkipped(Loader{}.Load(paths...)) }

// withSkipped is for a caller that gets only a Bundle to look at.
func withSkipped(l Loaded, err error) (Bundle, error) {
	l.Bundle.skipped = l.Skipped
	return l.Bundle, err
}

// A Loader reads CA files as [Load] does, with more to choose and more to tell.
// The zero Loader is ready to use.
type Loader struct {
	// Stdin, if set, is read for the path "-".
	Stdin io.Reader
	// Password is tried on a PKCS#12 archive, before an empty one and "changeit".
	Password string
	// AllowLeaves takes a certificate that is no CA also from a directory. It is
	// for listing what is there, not for trusting it.
	AllowLeaves bool
	// Read, if set, stands in for the file system and Stdin.
	Read ReadFunc
}

// A ReadFunc returns what a path holds: one file, or those of a directory. The
// caller takes ownership of their Data.
type ReadFunc func(path string) ([]File, error)

// A File is what a [ReadFunc] returns. It has these fields:
//
//	Name        string // what messages call it
//	Data        []byte
//	Skip        string // why it is not read, or ""
//	InDirectory bool   // it was found rather than named, so it must hold only CAs
type File = input.File

// Loaded is a bundle, and all that was left out of it.
type Loaded struct {
	Bundle  Bundle
	Dropped []Dropped
	Skipped []Skipped
}

// Load returns the union of the files and directories at paths.
func (l Loader) Load(paths ...string) (Loaded, error) {
	var d decoder
	err := newSource(l.Read, l.Stdin).snapshot(paths, func(read ReadFunc) error {
		d = decoder{files: &certfile.Decoder{Password: l.Password}, allowLeaves: l.AllowLeaves}
		return d.read(read, paths...)
	})
	if err != nil {
		return Loaded{}, err
	}
	bundle, err := d.nonEmptyBundle()
	if err != nil {
		return Loaded{}, err
	}
	return Loaded{Bundle: bundle, Dropped: d.dropped, Skipped: d.skipped}, nil
}

// A source is where the inputs of one run come from.
type source struct {
	custom ReadFunc
	files  *input.Reader
}

func newSource(custom ReadFunc, stdin io.Reader) source {
	return source{custom: custom, files: &input.Reader{Stdin: stdin}}
}

// snapshot has use read paths from one version of each volume.
func (s source) snapshot(paths []string, use func(ReadFunc) error) error {
	if s.custom != nil {
		return use(s.custom)
	}
	return s.files.Snapshot(paths, func() error { return use(s.files.Read) })
}
