package installcmd

// This file owns all output, under these rules:
//
//   - The report goes to stdout, unless that carries the bundle or belongs to
//     a command. Warnings and errors go to stderr.
//   - Every line passes through printable, so text from a certificate or a file
//     name cannot forge a line or drive the terminal.
//   - A failure's last line is the error itself, with the hint before it,
//     because Kubernetes shows only the tail of a log.
//   - Lists of warnings and of what was left out stop at ten lines and a count.
//     JSON has the whole report.

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/message/version"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/trustbundle"
)

type terminal struct {
	out, err *bufio.Writer // the same one if the report goes to stderr
	cfg      *config
	// isSidecar is whether it watches in a Pod. The audit reads such a log, and only its
	// lines of JSON, so each report and each refusal is one of those too.
	isSidecar bool
}

func newTerminal(env Env, cfg *config) terminal {
	t := terminal{out: bufio.NewWriter(env.Stdout), err: bufio.NewWriter(env.Stderr), cfg: cfg}
	t.isSidecar = cfg.watch && clientenv.Environ(env.Environ).Get("KUBERNETES_SERVICE_HOST") != ""
	if (cfg.outputBundle == "-" || cfg.command != nil) && !cfg.help && !cfg.version {
		t.out = t.err
	}
	return t
}

// line ignores errors, which a bufio.Writer keeps for Flush.
func line(w io.Writer, text string) { _, _ = io.WriteString(w, printable.String(text)+"\n") }

func list[T any](w io.Writer, prefix string, items []T, format func(T) string) {
	printable.List(items, func(item T) string { return prefix + format(item) }, func(text string) { line(w, text) })
}

// flush cannot fail the run: the exit code says what became of the bundle.
func (t terminal) flush() {
	if err := t.out.Flush(); err != nil {
		line(t.err, "warning: cannot print the report: "+err.Error())
	}
	_ = t.err.Flush()
}

func (t terminal) print(text string) int {
	_, _ = t.out.WriteString(text)
	t.flush()
	return exitOK
}

func (t terminal) note(text string) {
	line(t.err, text)
	t.flush()
}

func (t terminal) warnings(warnings []trustbundle.Warning) {
	list(t.err, "warning: ", warnings, trustbundle.Warning.String)
}

// A versionedReport is a line of a sidecar's log, which stands in for its receipt.
type versionedReport struct {
	trustbundle.Report
	Version string `json:"version"`
}

func (t terminal) report(r trustbundle.Report) {
	defer t.flush()
	// Where one stream is all that there is to read, JSON has it to itself.
	if !t.cfg.json || t.out != t.err && !t.cfg.watch {
		t.warnings(r.Warnings)
	}
	switch {
	case t.cfg.json && !t.cfg.watch:
		_ = printable.JSON(t.out, r)
	case t.cfg.json, t.cfg.quiet:
	case t.cfg.undo:
		line(t.out, "took what was added out of "+r.Output+unchangedNote(r))
	case t.cfg.command != nil && fellBack(r):
		// Its warning has said all that matters, and the log is the command's.
	default:
		t.textReport(r)
	}
	if t.logsJSON() {
		_ = printable.JSON(t.out, versionedReport{Report: r, Version: version.String()})
	}
}

func (t terminal) logsJSON() bool { return t.cfg.watch && t.cfg.json || t.isSidecar }

// fellBack reports whether a user who cannot write the image got a store elsewhere.
func fellBack(r trustbundle.Report) bool {
	return slices.ContainsFunc(r.Stores, func(s trustbundle.Store) bool { return s.Path == truststore.OwnDir && !s.Reached })
}

func unchangedNote(r trustbundle.Report) string {
	if r.Changed {
		return ""
	}
	return " (unchanged)"
}

func (t terminal) textReport(r trustbundle.Report) {
	output, pin := r.Output, "not pinned"
	if output == "-" {
		output = "stdout"
	}
	if r.Pinned {
		pin = "matches the pin"
	}
	n := r.Counts
	if t.cfg.addTo != "" {
		line(t.out, fmt.Sprintf("added %s to %s%s", printable.Count(len(r.Certificates), "private CA"), output, unchangedNote(r)))
	} else {
		line(t.out, fmt.Sprintf("installed %s in %s%s", printable.Count(n.Installed, "certificate"), output, unchangedNote(r)))
	}
	line(t.out, fmt.Sprintf("  read       %d system, %d private; %s, %d dropped",
		n.System, n.Trust, printable.Count(n.Duplicates, "duplicate"), n.Dropped))
	line(t.out, "  bundle     "+r.BundleFingerprint.String())
	line(t.out, "  trust      "+r.TrustFingerprint.String()+" ("+pin+")")
	for _, c := range r.Certificates {
		line(t.out, "  private CA "+c.Subject)
		line(t.out, "             "+c.Fingerprint.String()+", expires "+c.NotAfter.Format(time.DateOnly))
	}
	for _, s := range r.Stores {
		if s.Reached {
			line(t.out, fmt.Sprintf("  reached    %s (%s)", s.Path, s.Kind))
		} else {
			line(t.out, fmt.Sprintf("  unreached  %s (%s): %s", s.Path, s.Kind, s.Reason))
		}
	}
	list(t.out, "  unchanged  ", r.ProgramFiles, describeProgramFile)
	for _, taken := range r.TakenOut {
		line(t.out, fmt.Sprintf("  distrusted %s, taken out of %s", taken.Fingerprint, printable.Count(taken.Stores, "store")))
	}
	for _, path := range r.Copies {
		line(t.out, "  copied     "+path)
	}
	list(t.out, "  dropped    ", r.Dropped, func(d trustbundle.Dropped) string {
		return fmt.Sprintf("%s (%s) %s", d.Subject, d.Reason, d.Fingerprint)
	})
	list(t.out, "  skipped    ", r.Skipped, func(s trustbundle.Skipped) string { return s.Source + ": " + s.Reason })
	if t.cfg.addTo != "" && t.cfg.overlay.Dir == "" && !t.cfg.setsVariables() {
		t.envLines(r.Variables)
	}
}

func describeProgramFile(f trustbundle.ProgramFile) string {
	text := f.Path + ", which " + cmp.Or(f.NamedBy, "nothing") + " names"
	if f.Client != "" {
		text += " for " + f.Client
	}
	switch {
	case len(f.Distrusted) > 0:
		return text + "; it has the distrusted " + f.Distrusted[0].String()
	case f.Unseen:
		return text + "; it could not be read"
	}
	return text
}

// envLines prints what a Dockerfile needs after the install, since a build step cannot set variables.
func (t terminal) envLines(variables []trustbundle.Variable) {
	needed := slices.DeleteFunc(slices.Clone(variables), func(v trustbundle.Variable) bool {
		return v.ImageValue == "" || v.NeededBy == "" && !v.Replaces
	})
	var programs []string
	for _, v := range needed {
		programs = append(programs, cmp.Or(v.NeededBy, "the clients of "+v.Name))
	}
	if len(needed) > 0 {
		line(t.out, "for "+strings.Join(programs, ", ")+", add to the Dockerfile:")
	}
	for _, v := range needed {
		line(t.out, "ENV "+v.Name+"="+v.ImageValue)
	}
}

// refusal reports a bad update under --watch.
func (t terminal) refusal(err error, warnings []trustbundle.Warning) {
	if !t.cfg.json {
		t.warnings(warnings)
		t.exit(fmt.Errorf("update refused, the last good output stays: %w", err))
	}
	if !t.logsJSON() {
		return
	}
	_ = printable.JSON(t.out, struct {
		Output   string                `json:"output"`
		Changed  bool                  `json:"changed"`
		Error    string                `json:"error"`
		Hint     string                `json:"hint,omitempty"`
		Warnings []trustbundle.Warning `json:"warnings,omitempty"`
	}{t.cfg.output(), false, err.Error(), fixFor(err), warnings})
	t.flush()
}

// recovery reports that a refusal is over although there was nothing to write.
// In JSON that is a report, so that the last line always tells the state.
func (t terminal) recovery(r trustbundle.Report) {
	if t.logsJSON() {
		t.report(r)
	} else if !t.cfg.quiet {
		t.note("the inputs are good again, and the output already matches them")
	}
}

// restless reports an input that does not stop changing under --watch.
func (t terminal) restless(err error) {
	if t.cfg.json {
		t.refusal(err, nil)
	} else {
		t.note("warning: " + err.Error())
	}
}

// exit prints err, if there is one, and returns the exit code for it.
func (t terminal) exit(err error) int {
	if err == nil {
		return exitOK
	}
	if fix := fixFor(err); fix != "" {
		line(t.err, "hint: "+fix)
	}
	t.note("error: " + err.Error())
	return exitFailure
}

func (t terminal) usageError(err error) int {
	t.exit(hint.With(err, "--help shows the usage"))
	return exitUsage
}
