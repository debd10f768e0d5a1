package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/trustbundle/installer/internal/message/receipt"
	"github.com/trustbundle/installer/trustbundle"
)

// A sidecarReport is a sidecar's last install, and any update that it has refused since.
type sidecarReport struct {
	step    string
	receipt receipt.Receipt
	cas     []CA
	refusal string
}

func (r clusterReader) readSidecars(ctx context.Context) {
	var group errgroup.Group
	group.SetLimit(mostAtOnce)
	reports := map[*facts][]sidecarReport{}
	for id, w := range r.inv.workloads {
		for i, f := range w.pods {
			if f.podName == "" {
				continue
			}
			ofPod := make([]sidecarReport, len(f.sidecars))
			reports[&w.pods[i]] = ofPod
			for j, step := range f.sidecars {
				args := []string{"logs", "--tail=200", "--namespace=" + id.namespace, "--container=" + step, "pod/" + f.podName}
				group.Go(func() error {
					return r.kubectl(ctx, "", args, func(out io.Reader) error {
						log, err := io.ReadAll(out)
						ofPod[j] = readSidecarLog(step, string(log))
						return err
					})
				})
			}
		}
	}
	r.saw("the logs of sidecars", "get pods/log", group.Wait())
	for f, ofPod := range reports {
		r.inv.addSidecarReports(f, ofPod)
	}
}

// readSidecarLog reads the lines of JSON in a log, and passes over those in words.
func readSidecarLog(step, log string) (last sidecarReport) {
	for line := range strings.Lines(log) {
		var report struct {
			Error            string
			TrustFingerprint trustbundle.BundleFingerprint
			Version          string
			Certificates     []CA
			Stores           []trustbundle.Store
			Variables        []trustbundle.Variable
		}
		if json.Unmarshal([]byte(line), &report) != nil {
			continue
		}
		last.refusal = cmp.Or(report.Error, last.refusal)
		if report.TrustFingerprint != noPin {
			install := trustbundle.Report{TrustFingerprint: report.TrustFingerprint, Stores: report.Stores, Variables: report.Variables}
			last = sidecarReport{step: step, receipt: receipt.Of(install, true), cas: report.Certificates}
			last.receipt.Version = report.Version
		}
	}
	return last
}

// addSidecarReports adds to the facts of a Pod what each of its sidecars has logged.
func (inv *Inventory) addSidecarReports(f *facts, reports []sidecarReport) {
	f.doubt, f.versions = "", nil
	for _, report := range reports {
		pin := report.receipt.TrustFingerprint
		if pin == noPin {
			f.doubt = "the report of a sidecar was not seen"
		} else {
			f.addReceipt(report.step, report.receipt)
		}
		if report.cas != nil && inv.cas[pin] == nil {
			inv.cas[pin] = report.cas
		}
		if report.refusal != "" {
			f.failure = cmp.Or(f.failure, "its sidecar is refusing an update: "+report.refusal)
		}
	}
}
