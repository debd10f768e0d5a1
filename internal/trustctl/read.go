package trustctl

import (
	"fmt"
	"slices"
	"time"

	"github.com/trustbundle/installer/internal/cert/certfile"
	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/kube/cafile"
	"github.com/trustbundle/installer/internal/kube/nvcfvalues"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/trustbundle"
)

// load reads CA files as the installer does, and also out of Kubernetes objects.
func (a *app) load(loader trustbundle.Loader, paths ...string) (loaded trustbundle.Loaded, err error) {
	if err := checkStdin(paths); err != nil {
		return trustbundle.Loaded{}, err
	}
	reader := &input.Reader{Stdin: a.stdin}
	err = reader.Snapshot(paths, func() error {
		loaded, err = a.loadThrough(reader.Read, loader, paths)
		return err
	})
	return loaded, err
}

func (a *app) loadThrough(read trustbundle.ReadFunc, loader trustbundle.Loader, paths []string) (trustbundle.Loaded, error) {
	if a.passwordFile != "" && a.password == "" { // once, since it may be a pipe
		_, data, err := a.readFile(a.passwordFile)
		if err != nil {
			return trustbundle.Loaded{}, err
		}
		a.password = certfile.Password(data)
	}
	loader.Password = a.password
	loader.Read = func(path string) ([]trustbundle.File, error) {
		files, err := read(path)
		if err != nil || len(files) != 1 || files[0].InDirectory {
			return files, err
		}
		return cafile.Unpack(files[0], (&input.Reader{RegularOnly: true}).ReadFile)
	}
	return loader.Load(paths...)
}

// loadBundle is for a command that does not show warnings. It still names all
// that is left out.
func (a *app) loadBundle(paths ...string) (trustbundle.Bundle, error) {
	loaded, err := a.load(trustbundle.Loader{}, paths...)
	printable.List(loaded.Dropped, func(d trustbundle.Dropped) string {
		return fmt.Sprintf(`warning: %s: %s: "%s" is left out: its trust settings do not allow TLS servers`, d.Reason, d.Source, d.Subject)
	}, a.remark)
	printable.List(loaded.Skipped, skippedLine, a.remark)
	return loaded.Bundle, err
}

// loadCA is for CAs on their way into a cluster, whose warnings the caller shows.
// With no paths it returns the empty Bundle.
func (a *app) loadCA(paths []string) (trustbundle.Bundle, []trustbundle.Warning, error) {
	if len(paths) == 0 {
		return trustbundle.Bundle{}, nil, nil
	}
	loaded, err := a.load(trustbundle.Loader{}, paths...)
	printable.List(loaded.Skipped, skippedLine, a.remark)
	return loaded.Bundle, loaded.Bundle.Warnings(time.Now()), err
}

// warn prints the first few warnings of each code, and a count of the rest.
func (a *app) warn(warnings []trustbundle.Warning) {
	byCode := map[trustbundle.WarningCode][]trustbundle.Warning{}
	for _, w := range warnings {
		byCode[w.Code] = append(byCode[w.Code], w)
	}
	for _, w := range warnings {
		printable.List(byCode[w.Code], func(w trustbundle.Warning) string { return warningLine(withFlags(w)) }, a.remark)
		delete(byCode, w.Code)
	}
}

func warningLine(w trustbundle.Warning) string { return "warning: " + w.String() }
func skippedLine(s trustbundle.Skipped) string {
	return fmt.Sprintf("skipped %s: %s", s.Source, s.Reason)
}

// readFile returns a file or stdin, and the name to call it by.
func (a *app) readFile(path string) (name string, data []byte, err error) {
	r := input.Reader{Stdin: a.stdin}
	data, err = r.ReadFile(path)
	return r.Name(path), data, err
}

func (a *app) readValues(paths ...string) (layers []nvcfvalues.Layer, err error) {
	for _, path := range paths {
		name, data, err := a.readFile(path)
		if err != nil {
			return nil, err
		}
		more, err := nvcfvalues.Parse(name, data)
		if err != nil {
			return nil, err
		}
		layers = append(layers, more...)
	}
	return layers, nil
}

func checkStdin(paths ...[]string) error {
	if err := input.CheckStdin(slices.Concat(paths...)); err != nil {
		return usageError(err.Error())
	}
	return nil
}
