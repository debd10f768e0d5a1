package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// medianMS returns the time of a command on the machine. prepare runs before each round.
func (m engineMachine) medianMS(rounds int, prepare, command string) float64 {
	const loop = `for round in $(seq %d); do %s; start=$EPOCHREALTIME; { %s; } >/dev/null 2>&1; echo $((${EPOCHREALTIME/./} - ${start/./})); done`
	var samples []float64
	for microseconds := range strings.FieldsSeq(m.sh(fmt.Sprintf(loop, rounds, prepare, command))) {
		samples = append(samples, must(strconv.ParseFloat(microseconds, 64))/1e3)
	}
	return slices.Sorted(slices.Values(samples))[rounds/2]
}

// BenchmarkEngine compares Docker with the wrapper to the same Docker without it.
func BenchmarkEngine(b *testing.B) {
	m := newEngineMachine(b)
	m.sh("engines")
	m.importDebian("docker")
	m.share("many/Dockerfile", "FROM debian\nRUN "+manyFiles+"\n")
	m.share("ten/Dockerfile", "FROM debian\n"+strings.Repeat("RUN date +%N >>/dates\n", 10))
	m.sh(`docker build --network=none -t many "$SHARED/many"; sync`)

	const run, forget = "docker run --rm --network=host ", "rm -rf /var/lib/trustbundle-engine/0/layers"
	measure := func() map[string]float64 {
		return map[string]float64{
			"debian":    m.medianMS(21, "true", run+"debian true"),
			"many":      m.medianMS(21, "true", run+"many true"),
			"first":     m.medianMS(5, forget, run+"many true"),
			"ten-steps": m.medianMS(5, "true", `docker build --no-cache --network=host "$SHARED/ten"`),
			"passed-on": m.medianMS(101, "true", "runc --version"),
			"find":      m.medianMS(5, "true", run+"-e TRUSTBUNDLE=off many find / -xdev -name cacert.pem"),
		}
	}
	without := measure()
	m.sh(installCorp)
	with := measure()
	b.ReportMetric(0, "ns/op")
	for _, name := range []string{"debian", "many", "ten-steps"} {
		b.ReportMetric(with[name], name+"-ms")
		b.ReportMetric(with[name]/without[name], name+"-x")
	}
	b.ReportMetric(with["first"]-without["many"], "first-start-adds-ms")
	b.ReportMetric(without["find"]-without["many"], "find-ms")
	b.ReportMetric(with["passed-on"]-without["passed-on"], "passed-on-adds-ms")
}
