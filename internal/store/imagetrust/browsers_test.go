package imagetrust_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/test/testca"
)

func TestWhichPoliciesABrowserGets(t *testing.T) {
	tests := []struct{ name, program, want string }{
		{name: "Chromium", program: "/usr/bin/chromium", want: "/etc/chromium/policies/managed/trustbundle.json"},
		{name: "Chrome", program: "/opt/google/chrome/chrome", want: "/etc/opt/chrome/policies/managed/trustbundle.json"},
		{
			name: "Chrome for Testing", program: "/root/.cache/puppeteer/chrome/linux-140/chrome-linux64/chrome",
			want: "/etc/opt/chrome_for_testing/policies/managed/trustbundle.json",
		},
		{name: "Firefox", program: "/usr/lib/firefox-esr/firefox-esr", want: "/etc/firefox/policies/OURS.crt"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			corp, img := testca.Root("Corp"), newImage(t)
			img.Alpine(testca.Root("Root"))
			img.Write(test.program, "", 0o755)
			original := img.Snapshot()
			img.add(corp)
			if got := img.filesWith(corp); !slices.Contains(got, test.want) {
				t.Errorf("the CA is in %q", got)
			}
			img.undo()
			img.wantSnapshot("an undo", original)
		})
	}
}

func TestChromiumKeepsTheImagesOwnCAs(t *testing.T) {
	const dir = "/etc/chromium/policies/managed/"
	own, corp := testca.Root("Own"), testca.Root("Corp")
	list := `["` + base64.StdEncoding.EncodeToString(own.DER) + `"]`
	tests := []struct{ name, file, content, wantWinner string }{
		{name: "in plain JSON", file: "a.json", content: `{"CACertificates": ` + list + `}`, wantWinner: "trustbundle.json"},
		{
			name: "with comments and a trailing comma", file: "a.json",
			content: "\ufeff// Ours.\n{/* The CAs. */ \"CACertificates\": " + list + ",} // End.", wantWinner: "trustbundle.json",
		},
		{name: "in a file that comes after ours", file: "z.json", content: `{"CACertificates": ` + list + `}`, wantWinner: "z.json.trustbundle.json"},
		{
			name: "in a file that is named like ours", file: "trustbundle.json", content: `{"CACertificates": ` + list + `}`,
			wantWinner: "trustbundle.json.trustbundle.json",
		},
		{
			name: "in a file that is also written like ours", file: "trustbundle.json", content: `{"CACertificates":` + list + "}\n",
			wantWinner: "trustbundle.json",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			img := newImage(t)
			img.Write(dir+test.file, test.content, 0o644)
			img.Write(dir+"zz.json", `{"HomepageLocation": "about:blank"}`, 0o644)
			original := img.Snapshot()

			img.add(testca.Root("Retired"))
			img.add(corp)
			if got := img.Read(dir + test.wantWinner); !isIn(got, own) || !isIn(got, corp) || strings.Count(got, ",") != 1 {
				t.Errorf("the policy that wins is %s", got)
			}
			img.undo()
			img.wantSnapshot("an undo", original)
		})
	}
}

func TestFirefoxKeepsTheImagesOwnPolicies(t *testing.T) {
	const system, beside = "/etc/firefox/policies/policies.json", "/opt/firefox/distribution/policies.json"
	tests := []struct {
		name, file, content string
		wantOthers          []string
	}{
		{name: "an empty object", file: system, content: "{}\n"},
		{name: "other policies", file: system, content: "{\n\t\"policies\": {\n\t\t\"DisableTelemetry\": true\n\t}\n}"},
		{name: "other settings about certificates", file: system, content: `{"policies": {"Certificates": {"ImportEnterpriseRoots": true}}}`},
		{name: "an empty list", file: system, content: `{"policies":{"Certificates":{"Install":[]}}}`},
		{
			name: "a list of its own", file: system, content: `{"policies": {"Certificates": {"Install": [ "/srv/own.crt" ]}}}`,
			wantOthers: []string{"/srv/own.crt"},
		},
		{name: "a file beside the program, which the system's would hide", file: beside, content: `{"policies": {"DisableTelemetry": true}}`},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			corp, img := testca.Root("Corp"), newImage(t)
			img.Write("/opt/firefox/firefox", "", 0o755)
			img.Write(test.file, test.content, 0o644)
			original := img.Snapshot()

			img.add(testca.Root("Retired"), corp)
			img.add(corp)
			installed := installedBy(t, img.Read(test.file))
			if len(installed) == 0 || img.Read(installed[0]) != corp.PEM() || !slices.Equal(installed[1:], test.wantOthers) {
				t.Errorf("the policy is %s", img.Read(test.file))
			}
			img.undo()
			img.wantSnapshot("an undo", original)
		})
	}
}

func installedBy(t *testing.T, text string) []string {
	t.Helper()
	var parsed struct {
		Policies struct{ Certificates struct{ Install []string } }
	}
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return parsed.Policies.Certificates.Install
}

func TestAnUndoFindsOurPartOfAFirefoxPolicyThatWasWrittenAgain(t *testing.T) {
	const file = "/etc/firefox/policies/policies.json"
	img := newImage(t)
	img.Write(file, `{"policies": {"Certificates": {"Install": ["/srv/own.crt"]}}}`, 0o644)
	img.add(testca.Root("Corp"))
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(img.Read(file)), "", "\t"); err != nil {
		t.Fatal(err)
	}
	img.Write(file, indented.String(), 0o644)

	img.undo()
	if got := installedBy(t, img.Read(file)); !slices.Equal(got, []string{"/srv/own.crt"}) {
		t.Errorf("it installs %q", got)
	}
}
