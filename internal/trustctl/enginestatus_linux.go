package trustctl

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/engine/records"
	"github.com/trustbundle/installer/internal/engine/setup"
	"github.com/trustbundle/installer/internal/engine/status"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/trustbundle"
)

// An engineReport is what "engine status" prints.
type engineReport struct {
	Fingerprint trustbundle.BundleFingerprint `json:"fingerprint"`
	CAs         []engineCA                    `json:"cas"`
	Engines     []status.Engine               `json:"engines"`
	Silent      []status.Silent               `json:"notAnswering,omitempty"`
	Failures    []records.Failure             `json:"failures"`
}

type engineCA struct {
	Subject     string                  `json:"subject"`
	Fingerprint trustbundle.Fingerprint `json:"fingerprint"`
	NotAfter    time.Time               `json:"notAfter"`
}

func (a *app) engineStatus(ctx context.Context) error {
	settings, err := setup.ReadSettings(thisMachine().Home())
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("the wrapper is not installed")
	}
	if err != nil {
		return hint.With(err, `run "sudo trustctl engine install --ca FILE"`)
	}
	cas, err := trustbundle.Parse(kinds.PEMOf(settings.CAs))
	if err != nil {
		return err
	}
	engines, silent, err := status.Check(ctx, thisMachine(), settings.CAs)
	if err != nil {
		return err
	}
	report := engineReport{Fingerprint: cas.Fingerprint(), Engines: append([]status.Engine{}, engines...), Silent: silent, Failures: []records.Failure{}}
	for c := range cas.All() {
		report.CAs = append(report.CAs, engineCA{c.Subject(), c.Fingerprint(), c.NotAfter()})
	}
	for _, store := range records.All(records.UsualDir) {
		report.Failures = append(report.Failures, store.Failures()...)
	}
	if !a.json {
		a.printEngines(report)
	} else if err := printable.JSON(a.out, report); err != nil {
		return err
	}
	return report.verdict()
}

func (r engineReport) verdict() error {
	if len(r.Engines) == 0 {
		return hint.With(errors.New("the wrapper is installed, but no engine answers"),
			`start Docker, Podman or containerd, and run "trustctl engine status" as a user who may use it`)
	}
	if i := slices.IndexFunc(r.Engines, func(e status.Engine) bool { return !e.HasPassed() }); i >= 0 {
		return hint.With(fmt.Errorf("%s is not reached: %s", r.Engines[i].Name, r.Engines[i].Cause), r.Engines[i].Fix)
	}
	return nil
}

func (a *app) printEngines(report engineReport) {
	const shortID = 12
	a.line(bold, "CAs ("+report.Fingerprint.String()+")")
	for _, ca := range report.CAs {
		a.line(plain, fmt.Sprintf("  %s, valid until %s", ca.Subject, ca.NotAfter.UTC().Format(time.DateOnly)))
	}
	for _, engine := range report.Engines {
		if engine.HasPassed() {
			a.line(green, engine.Name+": "+findingsOf(engine))
		} else {
			a.wrapped(red, engine.Name+": "+findingsOf(engine)+". The cause: "+engine.Cause+". The fix: "+engine.Fix+".")
		}
	}
	for _, engine := range report.Silent {
		a.wrapped(yellow, engine.Name+": it does not answer, so it was not tried ("+engine.Reason+")")
	}
	if len(report.Failures) > 0 {
		a.line(bold, "Recent failures")
	}
	for _, f := range report.Failures {
		a.wrapped(yellow, fmt.Sprintf("%s %s: %s", f.Time.UTC().Format(time.RFC3339), f.Container[:min(len(f.Container), shortID)], f.Message))
	}
}

func findingsOf(engine status.Engine) string {
	saw := map[bool]string{true: " saw the CAs", false: " did not see the CAs"}
	findings := []string{"a container" + saw[engine.Container]}
	if engine.Build != nil {
		findings = append(findings, "a build step"+saw[*engine.Build])
	}
	if engine.HasPassed() {
		findings = append(findings, "and the image has no trace of them")
	}
	return strings.Join(findings, ", ")
}
