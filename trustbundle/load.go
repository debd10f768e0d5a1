package trustbundle

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/certfile"
	"github.com/trustbundle/installer/internal/input"
	"github.com/trustbundle/installer/internal/printable"
)

// Parse reads the certificates in data, which may be PEM in any text encoding,
// DER, PKCS#7, or the base64 of one of those. It neither changes nor keeps data.
//
// A damaged block, a private key, or no certificate at all is a [*ParseError].
// A TRUSTED CERTIFICATE entry that is not trusted for TLS servers is left out,
// and named by [Bundle.Warnings]. The limit on size is 64 MiB.
func Parse(data []byte) (Bundle, error) {
	if len(data) > input.MaxSize {
		return Bundle{}, input.ErrTooLarge
	}
	var d decoder
	if err := d.add("", bytes.Clone(data)); err != nil {
		return Bundle{}, err
	}
	return d.nonEmptyBundle()
}

// Load reads files as [Parse] does and returns their union. The limit on size
// is for all of them together.
//
// From a directory, such as a mounted ConfigMap or Secret, it reads the files
// that end in .pem, .crt, .cer, .der, .p7b or .p7c, all from one version of the
// volume. A certificate there that is no CA is an error, so that a Secret's
// tls.crt is not trusted by accident.
func Load(paths ...string) (Bundle, error) {
	var r input.Reader
	var d decoder
	err := r.Snapshot(paths, func() error {
		d = decoder{}
		return d.read(&r, paths...)
	})
	if err != nil {
		return Bundle{}, err
	}
	return d.nonEmptyBundle()
}

// A decoder gathers the certificates of one role, and all that it leaves out.
type decoder struct {
	system bool // the system's roots are taken as they come, leaves and commentary too

	certs   []Certificate // repeats included
	dropped []Dropped
	skipped []Skipped
	notes   []Warning
}

func (d *decoder) read(r *input.Reader, paths ...string) error {
	for _, path := range paths {
		read := d.readFile
		if input.IsDir(path) {
			read = d.readDir
		}
		if err := read(r, path); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) readFile(r *input.Reader, path string) error {
	data, err := r.ReadFile(path)
	if err != nil {
		return err
	}
	return d.add(r.Name(path), data)
}

func (d *decoder) readDir(r *input.Reader, dir string) error {
	entries, err := input.List(dir)
	if err != nil {
		return err
	}
	start, files, blanks := len(d.certs), 0, 0
	for _, e := range entries {
		if e.Skip != "" {
			d.skipped = append(d.skipped, Skipped{Source: e.Name, Reason: e.Skip})
			continue
		}
		data, err := r.ReadFile(e.Path)
		if err != nil {
			return err
		}
		switch err := d.add(e.Name, data); {
		case d.system && isBlank(err):
			d.skipped = append(d.skipped, Skipped{Source: e.Name, Reason: "it is empty"})
			blanks++
		case err != nil:
			return err
		default:
			files++
		}
	}
	if files == 0 {
		return &ParseError{
			Path: dir, Reason: "no certificate: the directory has no certificate file",
			fix:   "only files that end in " + input.Extensions + " are read; rename the file, or give its own path",
			blank: len(entries) == blanks,
		}
	}
	if d.system {
		return nil
	}
	return refuseLeaves(d.certs[start:])
}

func refuseLeaves(certs []Certificate) error {
	for _, c := range certs {
		if !c.fields().Profile().CA {
			return &ParseError{
				Path: c.origin.path, Line: c.origin.line,
				Reason: fmt.Sprintf(`"%s" is not a CA, and only CAs are taken from a directory`, c.Subject()),
				fix:    "give the path of the CA's own file (ca.crt in a TLS Secret), or mount only that key",
			}
		}
	}
	return nil
}

// add takes ownership of data.
func (d *decoder) add(path string, data []byte) error {
	file, err := certfile.Decode(data)
	if bad := (*certfile.Error)(nil); errors.As(err, &bad) {
		fix := strings.ReplaceAll(bad.Fix, certfile.Placeholder, printable.ShellWord(cmp.Or(path, "FILE")))
		return &ParseError{Path: path, Line: bad.Line, Reason: bad.Reason, fix: fix, blank: bad.Blank}
	} else if err != nil {
		return err
	}
	d.certs = slices.Grow(d.certs, len(file.Entries))
	for _, e := range file.Entries {
		c := Certificate{fingerprint: sha256.Sum256(e.DER), der: e.DER, origin: origin{path, e.Line}}
		if !e.NotForServers {
			d.certs = append(d.certs, c)
			continue
		}
		d.dropped = append(d.dropped, Dropped{summarize(c), DropNotForServers})
		d.note(WarnNotForServers, c.describe()+" is left out: its trust settings do not allow TLS servers")
	}
	if file.TextLine > 0 {
		d.note(WarnExtraText, origin{path, file.TextLine}.String()+": text outside the certificates is ignored; delete it or put # before it")
	}
	if n := file.NumCommentedOut; n > 0 {
		d.skipped = append(d.skipped, Skipped{
			Source: path,
			Reason: fmt.Sprintf("%s commented out, starting at line %d", printable.Count(n, "certificate"), file.CommentedOut),
		})
	}
	return nil
}

func (d *decoder) note(code WarningCode, message string) {
	if !d.system {
		d.notes = append(d.notes, Warning{code, message})
	}
}

// count returns the number of certificates read, before any was left out.
func (d *decoder) count() int { return len(d.certs) + len(d.dropped) }

func (d *decoder) nonEmptyBundle() (Bundle, error) {
	switch {
	case len(d.certs) > 0:
		return newBundle(d.certs, d.notes), nil
	case len(d.dropped) > 0:
		return Bundle{}, &ParseError{
			Path: d.dropped[0].Source, Reason: "no certificate is trusted for TLS servers: the trust settings of each one rule it out",
			fix: "if it should be trusted, export it without them: openssl x509 -in FILE -out ca.pem",
		}
	}
	return Bundle{}, errors.New("no trust bundle was given")
}

func isBlank(err error) bool {
	var parse *ParseError
	return errors.As(err, &parse) && parse.blank
}
