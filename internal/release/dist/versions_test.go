package main

import "testing"

func TestTheVersionsOfAReleaseMustAgree(t *testing.T) {
	tests := []struct {
		name, tag, program, chart string
		wantError                 bool
	}{
		{name: "all agree", tag: "v0.4.1", program: "v0.4.1", chart: "4"},
		{name: "the checkout has changes", tag: "v0.4.1", program: "v0.4.1+dirty", chart: "4", wantError: true},
		{name: "the chart is behind", tag: "v0.5.0", program: "v0.5.0", chart: "4", wantError: true},
		{name: "the tag is a major version", tag: "v4.0.0", program: "v4.0.0", chart: "4", wantError: true},
	}
	for _, test := range tests {
		if err := checkVersions(test.tag, test.program, test.chart); (err != nil) != test.wantError {
			t.Errorf("%s: err = %v", test.name, err)
		}
	}
}
