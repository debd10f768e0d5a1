package trustctl

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/kube/audit"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/trustbundle"
)

// printAuditJSON writes row by row, so that the text of a large cluster is never
// held whole. Only the writer can fail, and it keeps its error.
func (a *app) printAuditJSON(rows []audit.Workload, unseen []string) {
	a.document([]byte(`{"workloads":[`))
	for i, row := range rows {
		if i > 0 {
			a.document([]byte(","))
		}
		a.document(printable.JSONValue(row))
	}
	counts := printable.JSONValue(countStates(rows))
	unseenList := printable.JSONValue(append([]string{}, unseen...)) // It is never null.
	a.document(fmt.Appendf(nil, `],"counts":%s,"unseen":%s}`+"\n", counts, unseenList))
}

func (a *app) printAuditTable(rows []audit.Workload, tally string) {
	const widest = 60
	namespaceWidth, nameWidth := len("NAMESPACE"), len("WORKLOAD")
	nameOf := func(row audit.Workload) string { return printable.String(row.Kind + "/" + row.Name) }
	for _, row := range rows {
		namespaceWidth = max(namespaceWidth, columns(printable.String(row.Namespace)))
		nameWidth = max(nameWidth, columns(nameOf(row)))
	}
	pad := func(s string, width int) string {
		return s + strings.Repeat(" ", max(min(width, widest)-columns(s), 0))
	}
	line := func(c colour, namespace, name, pods, state, expiry, cas string) {
		cells := []string{
			pad(namespace, namespaceWidth), pad(name, nameWidth), pad(pods, 4), pad(state, 8), pad(expiry, 10), cas,
		}
		a.line(c, strings.Join(cells, "  "))
	}

	line(bold, "NAMESPACE", "WORKLOAD", "PODS", "STATE", "EXPIRES", "CAS")
	var restarts []string
	for _, row := range rows {
		c, expiry := plain, "-"
		if row.State.IsProblem() {
			c = yellow
		}
		if !row.EarliestExpiry.IsZero() {
			expiry = row.EarliestExpiry.Format(time.DateOnly)
		}
		namespace := cmp.Or(printable.String(row.Namespace), "-")
		line(c, namespace, nameOf(row), strconv.Itoa(row.Pods), string(row.State), expiry, subjectsOf(row))
		if row.State.IsProblem() {
			a.line(plain, "  └─ "+row.Reason)
		}
		for _, what := range row.Unreached {
			a.line(plain, "  └─ not reached in "+what)
		}
		if row.Restart != "" {
			restarts = append(restarts, row.Restart)
		}
	}
	a.line(plain, "")
	a.line(plain, tally)
	if len(restarts) > 0 {
		a.line(plain, "")
		a.line(plain, "To mend them:")
	}
	for _, command := range restarts {
		a.line(plain, "  "+command)
	}
}

func subjectsOf(row audit.Workload) string {
	const shown = 3
	var names []string
	for _, ca := range row.CAs[:min(len(row.CAs), shown)] {
		names = append(names, ca.Subject)
	}
	if more := len(row.CAs) - shown; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	if len(names) == 0 && len(row.Pins) > 0 {
		return "pin " + shortFingerprint(trustbundle.Fingerprint(row.Pins[0]))
	}
	return cmp.Or(strings.Join(names, "; "), "-")
}
