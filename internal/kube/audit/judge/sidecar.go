package judge

import (
	"cmp"
	"encoding/json"
	"strings"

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

// A SidecarLog is that of one step that runs. Whoever asks the cluster passes its text to Read.
type SidecarLog struct {
	Namespace, Pod, Container string

	of     *facts
	report sidecarReport
}

// Read keeps what counts of the log's text.
func (l *SidecarLog) Read(text string) { l.report = readSidecarLog(l.Container, text) }

// SidecarLogs returns the ones that can say more than a Pod's status.
func (inv *Inventory) SidecarLogs() (logs []SidecarLog) {
	for id, w := range inv.workloads {
		for i, f := range w.pods {
			for _, step := range f.sidecars {
				if f.podName != "" {
					logs = append(logs, SidecarLog{Namespace: id.Namespace, Pod: f.podName, Container: step, of: &w.pods[i]})
				}
			}
		}
	}
	return logs
}

// AddSidecarLogs takes the logs of [Inventory.SidecarLogs], once they have been read.
func (inv *Inventory) AddSidecarLogs(logs []SidecarLog) {
	reports := map[*facts][]sidecarReport{}
	for _, log := range logs {
		reports[log.of] = append(reports[log.of], log.report)
	}
	for f, ofPod := range reports {
		inv.addSidecarReports(f, ofPod)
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
			ProgramFiles     []trustbundle.ProgramFile
			TakenOut         []trustbundle.TakenOut
			Dropped          []trustbundle.Dropped
		}
		if json.Unmarshal([]byte(line), &report) != nil {
			continue
		}
		last.refusal = cmp.Or(report.Error, last.refusal)
		if report.TrustFingerprint != noPin {
			install := trustbundle.Report{
				TrustFingerprint: report.TrustFingerprint, Stores: report.Stores, Variables: report.Variables,
				ProgramFiles: report.ProgramFiles, TakenOut: report.TakenOut, Dropped: report.Dropped,
			}
			last = sidecarReport{step: step, receipt: receipt.Of(install, true), cas: report.Certificates}
			last.receipt.Version = report.Version
		}
	}
	return last
}

// addSidecarReports adds to the facts of a Pod what each of its sidecars has logged.
func (inv *Inventory) addSidecarReports(f *facts, reports []sidecarReport) {
	f.doubt, f.versions = problem{}, nil
	for _, report := range reports {
		pin := report.receipt.TrustFingerprint
		if pin == noPin {
			f.doubt = problem{"the report of a sidecar was not seen", fixSidecarLog}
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
