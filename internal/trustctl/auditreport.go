package trustctl

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/trustbundle/installer/internal/kube/audit/judge"
	"github.com/trustbundle/installer/internal/message/printable"
	"github.com/trustbundle/installer/trustbundle"
)

// printRowsAsJSON writes row by row, so that the text of a large cluster is never
// held whole. Only the writer can fail, and it keeps its error.
func printRowsAsJSON[Row judge.Workload | judge.NextPod](t terminal, rows []Row, found *findings) {
	t.document([]byte(`{"workloads":[`))
	for i, row := range rows {
		if i > 0 {
			t.document([]byte(","))
		}
		t.document(printable.JSONValue(row))
	}
	unseen := []string{} // It is never null.
	for _, u := range found.unseen {
		unseen = append(unseen, u.String())
	}
	t.document([]byte("]"))
	if len(found.retirements) > 0 {
		t.document(fmt.Appendf(nil, `,"distrusted":%s`, printable.JSONValue(found.retirements)))
	}
	t.document(fmt.Appendf(nil, `,"counts":%s,"unseen":%s}`+"\n", printable.JSONValue(found.countStates()), printable.JSONValue(unseen)))
}

func (a *app) printAuditTable(found *findings) {
	a.printTable(found, []string{"PODS", "STATE   "}, func(i int) []string {
		return []string{strconv.Itoa(found.rows[i].Pods), string(found.rows[i].State)}
	})
	for _, r := range found.retirements {
		a.line(plain, fmt.Sprintf("%s was taken out of %s", r.Fingerprint, printable.Count(r.Containers, "container")))
	}
	heading := []string{"", "To mend them:"}
	for _, row := range found.rows {
		if row.Restart == "" {
			continue
		}
		for _, line := range append(heading, "  "+row.Restart) {
			a.line(plain, line)
		}
		heading = nil
	}
}

// printTable prints the rows with some more columns, each of which is as wide as its heading.
func (a *app) printTable(found *findings, headings []string, cellsOf func(row int) []string) {
	const widest = 60
	namespaceWidth, nameWidth := len("NAMESPACE"), len("WORKLOAD")
	nameOf := func(row judge.Workload) string { return printable.String(row.Kind + "/" + row.Name) }
	for _, row := range found.rows {
		namespaceWidth = max(namespaceWidth, columns(printable.String(row.Namespace)))
		nameWidth = max(nameWidth, columns(nameOf(row)))
	}
	pad := func(s string, width int) string {
		return s + strings.Repeat(" ", max(min(width, widest)-columns(s), 0))
	}
	line := func(c colour, namespace, name string, more []string, expiry, cas string) {
		cells := []string{pad(namespace, namespaceWidth), pad(name, nameWidth)}
		for i, text := range more {
			cells = append(cells, pad(text, len(headings[i])))
		}
		a.line(c, strings.Join(append(cells, pad(expiry, len(time.DateOnly)), cas), "  "))
	}

	line(bold, "NAMESPACE", "WORKLOAD", headings, "EXPIRES", "CAS")
	for i, row := range found.rows {
		c, expiry := plain, "-"
		if row.State.IsProblem() {
			c = yellow
		}
		if !row.EarliestExpiry.IsZero() {
			expiry = row.EarliestExpiry.Format(time.DateOnly)
		}
		line(c, cmp.Or(printable.String(row.Namespace), "-"), nameOf(row), cellsOf(i), expiry, subjectsOf(row))
		for _, remark := range remarksOn(row) {
			a.line(plain, "  └─ "+remark)
		}
	}
	a.line(plain, "")
	a.line(plain, found.tally())
}

// remarksOn returns the lines that stand under a row.
func remarksOn(row judge.Workload) (lines []string) {
	if row.State.IsProblem() {
		lines = append(lines, row.Reason, "fix: "+row.Fix)
	}
	for _, what := range row.Unreached {
		lines = append(lines, "not reached in "+what)
	}
	for _, optOut := range row.OptOuts {
		lines = append(lines, "opt-out: "+optOut.String())
	}
	return append(lines, row.Notes...)
}

func subjectsOf(row judge.Workload) string {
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
