package installcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/trustbundle"
)

// The warnings of entrypoint mode.
const (
	warnVariableReplaced trustbundle.WarningCode = "variable-replaced"
	warnUnusablePath     trustbundle.WarningCode = "unusable-path"
)

// An environment is that of the command, while it is being pointed at the output.
type environment struct {
	entries  clientenv.Environ
	report   trustbundle.Report
	warnings []trustbundle.Warning
}

// environFor returns environ with the variables that a client needs after an install.
func environFor(cfg *config, report trustbundle.Report, environ clientenv.Environ) ([]string, []trustbundle.Warning, error) {
	if cfg.addTo == "" {
		return pointClientsAt(report, cfg.outputDir != "", environ)
	}
	for _, v := range report.Variables {
		if v.Value != "" {
			environ = environ.With(v.Name, v.Value)
		}
	}
	return environ, nil, nil
}

// pointClientsAt returns environ with the clients' variables set. Their paths
// are absolute, since the command may change its directory.
func pointClientsAt(report trustbundle.Report, isStore bool, environ clientenv.Environ) ([]string, []trustbundle.Warning, error) {
	output, err := input.Abs(report.Output)
	if err != nil {
		return nil, nil, err
	}
	e := environment{entries: environ, report: report}
	for _, v := range clientenv.Variables() {
		switch {
		case v.Entrypoint == clientenv.Untouched:
		case v.Target == clientenv.TheBundle && isStore:
			e.setFile(v, v.Value(output))
		case v.Target == clientenv.TheBundle:
			e.setFile(v, output)
		case v.Target == clientenv.TheDirectory && isStore:
			e.setDirectory(v, output)
		case v.Target == clientenv.TheJavaStore && isStore:
			e.addJavaOptions(v.Value(output))
		}
	}
	return e.entries, e.warnings, nil
}

func (e *environment) warn(code trustbundle.WarningCode, message string) {
	e.warnings = append(e.warnings, trustbundle.Warning{Code: code, Message: printable.String(message)})
}

func (e *environment) setFile(v clientenv.Definition, bundle string) {
	old := e.entries.Get(v.Name)
	if clientenv.IsPEMText(old) {
		return
	}
	var loss string
	if old != "" && old != bundle {
		loss = e.lossOf(loadRegular("", old))
	}
	// Some take words such as "false", which are no file that has gone missing.
	_, statErr := os.Stat(old)
	if isWord := old != "" && statErr != nil && !strings.Contains(old, "/"); isWord && !v.MayReplace(old, true) {
		loss = "is not a file"
	}
	switch {
	case v.MayReplace(old, loss != ""):
		e.warnReplaced(v.Name, old, loss)
		e.entries = e.entries.With(v.Name, bundle)
	case loss != "":
		e.warn(trustbundle.WarnVariableKept, fmt.Sprintf("%s is kept, so its clients will not see the private CAs: %s %s; "+
			"unset it, or add its CAs with --trust-bundle", v.Name, old, loss))
	}
}

func (e *environment) warnReplaced(name, old, loss string) {
	if loss != "" {
		e.warn(
			warnVariableReplaced,
			fmt.Sprintf("%s is replaced, but %s %s; to go on trusting them, add them with --trust-bundle", name, old, loss),
		)
	}
}

func (e *environment) setDirectory(v clientenv.Definition, store string) {
	name := v.Name
	if strings.Contains(store, ":") {
		// Its two halves would be trusted in its place.
		e.warn(warnUnusablePath, name+` is not set, since clients would split `+store+` at the ":"; choose another directory`)
		return
	}
	if old := e.entries.Get(name); old != store {
		e.warnReplaced(name, old, e.lossOf(loadDirectories(v.Places(old)), nil))
	}
	e.entries = e.entries.With(name, store)
}

// lossOf says what is lost by no longer trusting old, or returns "". A
// certificate that was dropped on purpose is no loss.
func (e *environment) lossOf(old trustbundle.Bundle, err error) string {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return ""
	case err != nil:
		return "may have CAs that the bundle lacks (" + err.Error() + ")"
	}
	known := map[trustbundle.Fingerprint]bool{}
	for c := range e.report.Bundle.All() {
		known[c.Fingerprint()] = true
	}
	for _, d := range e.report.Dropped {
		known[d.Fingerprint] = true
	}
	isKept := func(c trustbundle.Certificate) bool { return known[c.Fingerprint()] }
	lost := slices.DeleteFunc(slices.Collect(old.All()), isKept)
	if len(lost) == 0 {
		return ""
	}
	return fmt.Sprintf(`has %s that the bundle lacks, such as "%s"`, printable.Count(len(lost), "CA"), lost[0].Subject())
}

// loadRegular reads a file that may be anything, and so must not block.
func loadRegular(password, path string) (trustbundle.Bundle, error) {
	r := input.Reader{RegularOnly: true}
	loaded, err := trustbundle.Loader{Password: password, Read: r.Read}.Load(path)
	return loaded.Bundle, err
}

// loadDirectories reads directories as Go does: every file, as far as it can.
func loadDirectories(dirs []string) trustbundle.Bundle {
	var bundles []trustbundle.Bundle
	for _, dir := range dirs {
		if !input.IsDir(dir) {
			continue
		}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); !input.IsDir(path) {
				bundle, _ := loadRegular("", path)
				bundles = append(bundles, bundle)
			}
		}
	}
	return trustbundle.Merge(bundles...)
}
