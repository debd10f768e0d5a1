package clientconfig_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/trustbundle/installer/internal/store/clientconfig"
)

func TestWhichCAAFileNames(t *testing.T) {
	tests := []struct {
		name, text string
		client     clientconfig.Client
		want       []string
	}{
		{name: "git", client: clientconfig.Git, text: "[http]\n\tsslCAInfo = /a ; ours\n", want: []string{"/a"}},
		{name: "git, on the section's line", client: clientconfig.Git, text: "[HTTP] sslcainfo=/A\n", want: []string{"/A"}},
		{name: "git, in another section", client: clientconfig.Git, text: "[imap]\nsslCAInfo = /a\n"},
		{name: "git, commented out", client: clientconfig.Git, text: "[http]\n# sslCAInfo = /a\n"},
		{name: "git, as we write it", client: clientconfig.Git, text: string(clientconfig.GitConfigWith(`/a "b" \c`, "/etc/gitconfig")), want: []string{`/a "b" \c`}},
		{name: "pip, saved on Windows", client: clientconfig.Pip, text: "\ufeff[global]\r\ncert: /a\r\n", want: []string{"/a"}},
		{name: "pip's own certificate", client: clientconfig.Pip, text: "[global]\nclient-cert = /a\n"},
		{name: "npm", client: clientconfig.Npm, text: `cafile="/a b"`, want: []string{"/a b"}},
		{name: "conda", client: clientconfig.Conda, text: "ssl_verify: '/a'\n", want: []string{"/a"}},
		{name: "conda is told not to verify", client: clientconfig.Conda, text: "ssl_verify: false\n", want: []string{"false"}},
		{name: "conda's default", client: clientconfig.Conda, text: "ssl_verify: True\n"},
		{name: "curl", client: clientconfig.Curl, text: "cacert = /a\n--cacert /b\ncert /c\n", want: []string{"/a", "/b"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := test.client.Parse([]byte(test.text)).CAs; !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestWhichCAACommandNamesForPip(t *testing.T) {
	for command, want := range map[string][]string{
		"pip install --cert /a x":                  {"/a"},
		"python3 -m pip install --cert=/a x":       {"/a"},
		"/venv/bin/pip3.12 --cert /a download":     {"/a"},
		"curl --cert /a https://server":            nil,
		"pip install x && curl --cert /a https://": nil,
		"pip install --cert":                       nil,
	} {
		if got := clientconfig.PipsCAsIn(strings.Fields(command)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestWhereGitsSystemFileIs(t *testing.T) {
	tests := []struct {
		name, want string
		places     clientconfig.Places
	}{
		{name: "git is not installed yet", want: "/etc/gitconfig"},
		{name: "the distribution's", places: clientconfig.Places{Prefixes: []string{"/usr"}}, want: "/etc/gitconfig"},
		{name: "conda's", places: clientconfig.Places{Prefixes: []string{"/opt/conda"}}, want: "/opt/conda/etc/gitconfig"},
		{name: "a variable names it", places: clientconfig.Places{Environ: []string{"GIT_CONFIG_SYSTEM=/own"}}, want: "/own"},
	}
	for _, test := range tests {
		if got := clientconfig.GitSystemFile(test.places); got != test.want {
			t.Errorf("%s: got %s", test.name, got)
		}
	}
}
