package variables_test

import (
	"crypto/sha256"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/store/clientconfig"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
)

const (
	ourDir = "/etc/trustbundle"
	system = "/etc/ssl/certs/ca-certificates.crt"
)

// A world has the certificates of one test. The image's root and the private CA make our store.
type world struct{ root, corp, own, old *testca.Cert }

func newWorld() world {
	return world{root: testca.Root("Root"), corp: testca.Root("Corp"), own: testca.Root("Own"), old: testca.Root("Old")}
}

// request returns one for a container whose stores have the CAs, unless the form is a shell's.
func (w world) request(form variables.Form, environ ...string) variables.Request {
	main := finder.Store{Kind: kinds.Bundle, Format: kinds.MainBundle{}, Name: system, Path: system, InUse: true, IsGenerated: true}
	r := variables.Request{
		Form: form, Environ: environ, Place: variables.InOwnStore(ourDir, ourDir),
		Trust:   plan.Trust{CAs: [][]byte{w.corp.DER}, All: [][]byte{w.root.DER, w.corp.DER}},
		Clients: finder.Clients{Files: map[string]finder.File{}, GitSystemConfig: "/etc/gitconfig"},
	}
	if form != variables.Shell {
		r.Found, r.HasCAs = finder.Findings{Stores: []finder.Store{main}, Main: main}, map[string]bool{system: true}
		r.Place.LinksFrom, r.Place.Copies = ourDir+"/env", []string{"/etc/ssl/certs"}
	}
	for name, text := range map[string]string{
		system:                    w.root.PEM(),
		"/own.pem":                w.own.PEM(),
		"/leaf.pem":               w.own.Leaf().PEM(),
		"/key.pem":                w.own.PEM() + w.own.KeyPEM(),
		"/built.pem":              w.own.PEM() + truststore.ImageMark.Comment() + w.old.PEM(),
		ourDir + "/env/DENO_CERT": w.own.PEM() + truststore.ShellMark.Comment() + w.old.PEM(),
	} {
		r.Clients.Files[name] = finder.File{Name: name, Path: name, Data: []byte(text)}
	}
	r.Clients.Files["/missing.pem"] = finder.File{Name: "/missing.pem", Path: "/missing.pem", Err: fs.ErrNotExist}
	return r
}

func assignmentOf(p variables.Plan, name string) variables.Assignment {
	if i := slices.IndexFunc(p.Assignments, func(a variables.Assignment) bool { return a.Name == name }); i >= 0 {
		return p.Assignments[i]
	}
	return variables.Assignment{}
}

func fileOf(p variables.Plan, name string) variables.File {
	if i := slices.IndexFunc(p.Files, func(f variables.File) bool { return f.Name == name }); i >= 0 {
		return p.Files[i]
	}
	return variables.File{}
}

func holdsJust(certificates []kinds.Certificate, want []*testca.Cert) bool {
	return slices.EqualFunc(certificates, want, func(c kinds.Certificate, ca *testca.Cert) bool { return slices.Equal(c.DER, ca.DER) })
}

func TestWhatAVariableThatIsSetBecomes(t *testing.T) {
	type cas = []*testca.Cert
	w := newWorld()
	tests := []struct {
		name, variable, value string
		form                  variables.Form
		// The variable's own file has wantCAs, or is a link to wantLink.
		wantCAs             cas
		wantLink, wantValue string
		wantObstacle        bool
	}{
		{name: "a shell keeps a pin", form: variables.Shell, variable: "AWS_CA_BUNDLE", value: "/own.pem", wantCAs: cas{w.own, w.corp}},
		{name: "a command does", form: variables.Command, variable: "AWS_CA_BUNDLE", value: "/own.pem", wantCAs: cas{w.own, w.corp}},
		{name: "a build does", form: variables.Build, variable: "DENO_CERT", value: "/own.pem", wantCAs: cas{w.own, w.corp}},
		{name: "a Pod does", form: variables.Pod, variable: "DENO_CERT", value: "/own.pem", wantCAs: cas{w.own, w.corp}},

		{name: "a build retires an earlier CA", form: variables.Build, variable: "DENO_CERT", value: "/built.pem", wantCAs: cas{w.own, w.corp}},
		{name: "a Pod keeps what the image was built with", form: variables.Pod, variable: "DENO_CERT", value: "/built.pem", wantCAs: cas{w.own, w.old, w.corp}},
		{name: "a shell keeps that too", form: variables.Shell, variable: "DENO_CERT", value: "/built.pem", wantCAs: cas{w.own, w.old, w.corp}},
		{name: "a shell retires its own", form: variables.Shell, variable: "DENO_CERT", value: ourDir + "/env/DENO_CERT", wantCAs: cas{w.own, w.corp}},

		{name: "just the output's roots", form: variables.Shell, variable: "SSL_CERT_FILE", value: system, wantValue: ourDir + "/ca-certificates.crt"},
		{name: "a missing file in a shell", form: variables.Shell, variable: "SSL_CERT_FILE", value: "/missing.pem", wantValue: ourDir + "/ca-certificates.crt"},
		{name: "a store that has the CAs, in a build", form: variables.Build, variable: "SSL_CERT_FILE", value: system, wantLink: "../../.." + system},
		{
			name: "a missing file in a build", form: variables.Build, variable: "SSL_CERT_FILE", value: "/missing.pem",
			wantLink: "../trust-bundle.pem", wantObstacle: true,
		},
		{name: "a server's certificate", form: variables.Shell, variable: "SSL_CERT_FILE", value: "/leaf.pem", wantObstacle: true},
		{name: "a file with a key", form: variables.Shell, variable: "DENO_CERT", value: "/key.pem", wantObstacle: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			p := variables.Make(w.request(test.form, test.variable+"="+test.value))
			a, file := assignmentOf(p, test.variable), fileOf(p, "env/"+test.variable)
			if test.wantCAs != nil {
				test.wantValue = ourDir + "/env/" + test.variable
			}
			if a.Value != test.wantValue || (a.Obstacle != "") != test.wantObstacle {
				t.Errorf("got %+v", a)
			}
			if certificates, _ := kinds.CertificatesInText(file.Data, ""); file.Target != test.wantLink || !holdsJust(certificates, test.wantCAs) {
				t.Errorf("its file is a link to %q, and holds\n%s", file.Target, file.Data)
			}
		})
	}
}

func TestADockerfilesLinesFitEveryImage(t *testing.T) {
	p := variables.Make(newWorld().request(variables.Build))
	for name, want := range map[string]string{
		"SSL_CERT_FILE": "../../.." + system, "NODE_EXTRA_CA_CERTS": "../trust-bundle.pem", "DENO_CERT": "../trust-bundle.pem",
	} {
		if got := fileOf(p, "env/"+name).Target; got != want {
			t.Errorf("%s is a link to %q", name, got)
		}
	}
}

func TestNoVariableIsAddedThatOutranksAProgramsChoice(t *testing.T) {
	const requests, mamba = "REQUESTS_CA_BUNDLE", "MAMBA_SSL_VERIFY"
	tests := []struct {
		name      string
		choice    finder.Choice
		environ   string
		selection variables.Selection
		want      []string
	}{
		{name: "nothing is chosen", want: []string{requests, mamba}},
		{name: "pip has a CA", choice: finder.Choice{Client: clientconfig.Pip}, want: []string{mamba}},
		{name: "pip has one by its variable", environ: "PIP_CERT=/own.pem", want: []string{mamba}},
		{name: "conda has one", choice: finder.Choice{Client: clientconfig.Conda}},
		{name: "conda is told not to verify", environ: "CONDA_SSL_VERIFY=false"},
		{name: "conda is told to verify", environ: "CONDA_SSL_VERIFY=true", want: []string{requests, mamba}},
		{name: "pip names the system's bundle", choice: finder.Choice{Client: clientconfig.Pip, IsSystemsBundle: true}, want: []string{requests, mamba}},
		{name: "git has a CA", choice: finder.Choice{Client: clientconfig.Git}, want: []string{requests, mamba}},
		{name: "requests follows curl's variable", environ: "CURL_CA_BUNDLE=/own.pem", want: []string{"CURL_CA_BUNDLE", mamba}},
		{
			name: "the user asks for some", choice: finder.Choice{Client: clientconfig.Pip},
			selection: variables.Selection{With: []string{requests, "GIT_SSL_CAINFO"}, Without: []string{mamba}}, want: []string{requests, "GIT_SSL_CAINFO"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := newWorld().request(variables.Shell, test.environ)
			r.Found.Choices, r.Selection = []finder.Choice{test.choice}, test.selection
			p := variables.Make(r)
			got := slices.DeleteFunc([]string{"CURL_CA_BUNDLE", requests, "GIT_SSL_CAINFO", mamba}, func(name string) bool { return assignmentOf(p, name).Value == "" })
			if !slices.Equal(got, test.want) {
				t.Errorf("%q are set, want %q", got, test.want)
			}
			isReached := slices.Contains(got, requests) || slices.Contains(got, "CURL_CA_BUNDLE")
			if a := assignmentOf(p, requests); (a.Cause == variables.WouldOutrank) == isReached {
				t.Errorf("the report says %+v", a)
			}
		})
	}
}

func TestGitGainsTheCAsBelowItsOwnSettings(t *testing.T) {
	p := variables.Make(newWorld().request(variables.Shell))
	text := string(fileOf(p, "env/GIT_CONFIG_SYSTEM").Data)
	if ours, theirs := strings.Index(text, ourDir+"/ca-certificates.crt"), strings.Index(text, "/etc/gitconfig"); ours < 0 || theirs < ours {
		t.Errorf("its configuration is\n%s", text)
	}
}

func TestWhichKeystoreAJVMGets(t *testing.T) {
	const option = "-Djavax.net.ssl.trustStore="
	type cas = []*testca.Cert
	w := newWorld()
	tests := []struct {
		name    string
		form    variables.Form
		options finder.JavaOptions
		has     cas

		wantValue    string
		wantCopy     cas
		wantObstacle bool
	}{
		{name: "the JDK has no more than the output", form: variables.Shell, has: cas{w.root}, wantValue: option + ourDir + "/java/cacerts"},
		{name: "the JDK has a CA of its own", form: variables.Shell, has: cas{w.own}, wantValue: option + ourDir + "/jdk/cacerts", wantCopy: cas{w.own, w.root, w.corp}},
		{name: "a command cannot write the JDK's", form: variables.Command, has: cas{w.own}, wantValue: option + ourDir + "/jdk/cacerts", wantCopy: cas{w.own, w.corp}},
		{
			name: "a store that the options name gains only the CAs", form: variables.Shell, has: cas{w.own},
			options: finder.JavaOptions{Variable: "JAVA_TOOL_OPTIONS", Store: "/jks"}, wantValue: option + ourDir + "/jdk/cacerts", wantCopy: cas{w.own, w.corp},
		},
		{name: "a build cannot change the options", form: variables.Build, has: cas{w.own}, options: finder.JavaOptions{Variable: "_JAVA_OPTIONS", Store: "/jks"}, wantObstacle: true},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := w.request(test.form)
			r.Clients.Java, r.Clients.Keystore = test.options, finder.File{Name: "/jks", Path: "/jks", Data: []byte(testimage.Cacerts(test.has...))}
			r.Clients.Keystore.Sums = []kinds.Sum{sha256.Sum256(test.has[0].DER)}
			p := variables.Make(r)
			copied, _ := kinds.Keystore{}.CertificatesIn(fileOf(p, "jdk/cacerts").Data, new(int))
			if a := assignmentOf(p, "JAVA_TOOL_OPTIONS"); a.Value != test.wantValue || (a.Obstacle != "") != test.wantObstacle || !holdsJust(copied, test.wantCopy) {
				t.Errorf("got %+v, and a copy with %d certificates", a, len(copied))
			}
		})
	}
}

func TestADirectoryKeepsItsFilesAndGainsTheCAs(t *testing.T) {
	w := newWorld()
	hash, _ := truststore.SubjectHash(w.corp.DER)
	r := w.request(variables.Shell, "SSL_CERT_DIR=/a:/b")
	r.Clients.Files["/a"] = finder.File{Name: "/a", Entries: []finder.DirEntry{{Name: hash + ".0", IsDistrusted: true}, {Name: hash + ".1", Target: "/a/first"}}}
	r.Clients.Files["/b"] = finder.File{Name: "/b", Entries: []finder.DirEntry{{Name: hash + ".0", Target: "/b/second"}}}

	p := variables.Make(r)
	at := func(number string) variables.File { return fileOf(p, "env/SSL_CERT_DIR/"+hash+"."+number) }
	if at("0").Target != "/a/first" || at("1").Target != "/b/second" || !strings.HasSuffix(string(at("2").Data), w.corp.PEM()) {
		t.Errorf("the files are %+v", p.Files)
	}
}
