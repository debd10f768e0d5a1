package trustbundle

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/message/printable"
)

// A decoder gathers the certificates of one role, and all that it leaves out.
type decoder struct {
	files       *certfile.Decoder
	system      bool // the system's roots are taken as they come, commentary too
	allowLeaves bool

	certs   []Certificate // repeats included
	dropped []Dropped
	skipped []Skipped
	notes   []Warning
}

func (d *decoder) read(read ReadFunc, paths ...string) error {
	for _, path := range paths {
		files, err := read(path)
		if err != nil {
			return err
		}
		if err := d.addAll(path, files); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) addAll(path string, files []File) error {
	decoded, blanks := 0, 0
	for _, f := range files {
		if f.Skip != "" {
			d.skipped = append(d.skipped, Skipped{Source: f.Name, Reason: f.Skip})
			continue
		}
		switch err := d.add(f); {
		case d.system && f.InDirectory && isBlank(err):
			d.skipped = append(d.skipped, Skipped{Source: f.Name, Reason: "it is empty"})
			blanks++
		case err != nil:
			return err
		default:
			decoded++
		}
	}
	if decoded > 0 {
		return nil
	}
	if i := slices.IndexFunc(files, func(f File) bool { return f.Skip == input.SkipInnerCAs }); i >= 0 {
		return &ParseError{
			Path: path, Reason: "no certificate: its certificate files are in a subdirectory, and those are not read",
			fix: "give each such directory itself, such as " + printable.PathWord(files[i].Name),
		}
	}
	return &ParseError{
		Path: path, Reason: "no certificate: the directory has no certificate file",
		fix:   "only files that end in " + input.Extensions + " are read; rename the file, or give its own path",
		blank: len(files) == blanks,
	}
}

func (d *decoder) add(f File) error {
	file, err := d.files.Decode(f.Data)
	if err != nil {
		return parseError(f.Name, err)
	}
	d.certs = slices.Grow(d.certs, len(file.Entries))
	for _, e := range file.Entries {
		c := Certificate{fingerprint: sha256.Sum256(e.DER), der: e.DER, origin: origin{f.Name, e.Line}}
		switch {
		case e.NotForServers:
			d.dropped = append(d.dropped, Dropped{summarize(c), DropNotForServers})
			d.note(WarnNotForServers, c.describe()+" is left out: its trust settings do not allow TLS servers")
		case f.InDirectory && !d.allowLeaves && !c.IsCA():
			return &ParseError{
				Path: f.Name, Line: e.Line,
				Reason: fmt.Sprintf(`"%s" is not a CA, and only CAs are taken from a directory`, c.Subject()),
				fix:    "give the path of the CA's own file (ca.crt in a TLS Secret), or mount only that key",
			}
		default:
			d.certs = append(d.certs, c)
		}
	}
	if file.TextLine > 0 {
		d.note(
			WarnExtraText,
			origin{f.Name, file.TextLine}.String()+": text outside the certificates is ignored; delete it or put # before it",
		)
	}
	if file.FailsChecksum {
		d.note(WarnKeystoreChecksum, printable.String(f.Name)+": its checksum fits neither the password nor changeit, "+
			"so it is damaged or has another password; copy it again, or pin its CAs")
	}
	if n := file.NumCommentedOut; n > 0 {
		note := fmt.Sprintf("%s commented out, starting at line %d", printable.Count(n, "certificate"), file.CommentedOut)
		file.Skipped = append(file.Skipped, note)
	}
	for _, reason := range file.Skipped {
		d.skipped = append(d.skipped, Skipped{Source: f.Name, Reason: reason})
	}
	return nil
}

func parseError(path string, err error) error {
	var bad *certfile.Error
	if !errors.As(err, &bad) {
		return err
	}
	return &ParseError{
		Path: path, Line: bad.Line, Reason: bad.Reason, blank: bad.Blank, needsPassword: bad.Kind == certfile.NeedsPassword,
		fix: strings.ReplaceAll(bad.Fix, certfile.Placeholder, printable.PathWord(cmp.Or(path, "FILE"))),
	}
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
		path := d.dropped[0].Source
		return Bundle{}, &ParseError{
			Path: path, Reason: "no certificate is trusted for TLS servers: the trust settings of each one rule it out",
			fix: "if it should be trusted, export it without them: openssl x509 -in " +
				printable.PathWord(cmp.Or(path, "FILE")) + " -out ca.pem",
		}
	}
	return Bundle{}, errors.New("no trust bundle was given")
}

func isBlank(err error) bool {
	var parse *ParseError
	return errors.As(err, &parse) && parse.blank
}
