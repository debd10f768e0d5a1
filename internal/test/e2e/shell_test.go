package e2e

import (
	"cmp"
	"maps"
	"strings"
	"testing"
)

// An ownChoice is a way in which a client is told of /own.pem, and a script that then reaches $URL.
type ownChoice struct{ setUp, judge string }

// pipJudge succeeds once pip has got an answer, which is no index of packages.
const pipJudge = `/venv/bin/pip download --retries=0 --disable-pip-version-check --index-url=$URL $PIP_FLAGS nothing 2>&1 | ` +
	`awk '/SSL/ {print; failed = 1} /No matching/ {ended = 1} END {exit failed || !ended}'`

func ownChoices() map[string]ownChoice {
	const requests = `python3 -c "import requests; requests.get('$URL')"`
	judges := debianJudges()
	return map[string]ownChoice{
		"git's system file":  {setUp: "git config --system http.sslCAInfo /own.pem", judge: judges["git"]},
		"git's command line": {judge: "git -c http.sslCAInfo=/own.pem ls-remote $URL"},
		"pip.conf":           {setUp: `printf '[global]\ncert = /own.pem\n' >/etc/pip.conf`, judge: pipJudge},
		"pip's --cert":       {judge: strings.Replace(pipJudge, "$PIP_FLAGS", "--cert /own.pem", 1)},
		// conda hands its setting to a session of requests, as this script does.
		"conda's ssl_verify": {
			setUp: "mkdir /etc/conda; echo 'ssl_verify: /own.pem' >/etc/conda/.condarc",
			judge: `python3 -c "import requests; s = requests.Session(); s.verify = '/own.pem'; s.get('$URL')"`,
		},
		"the JDK's own store": {
			setUp: "keytool -importcert -noprompt -cacerts -storepass changeit -alias own -file /own.pem", judge: judges["Debian's JDK"],
		},
		"a store in Java's options": {
			setUp: "keytool -importcert -noprompt -keystore /own.p12 -storepass s3cret -alias own -file /own.pem; " +
				"export JAVA_TOOL_OPTIONS='-Djavax.net.ssl.trustStore=/own.p12 -Djavax.net.ssl.trustStorePassword=s3cret'",
			judge: judges["Debian's JDK"],
		},
		"SSL_CERT_FILE":      {setUp: "export SSL_CERT_FILE=/own.pem", judge: judges["curl"]},
		"REQUESTS_CA_BUNDLE": {setUp: "export REQUESTS_CA_BUNDLE=/own.pem", judge: requests},
		"a hash name in the system's directory": {
			setUp: "cp /own.pem /etc/ssl/certs/$(openssl x509 -hash -noout -in /own.pem).0", judge: judges["Go"],
		},
	}
}

func TestAShellAndAnEntrypointTakeNothingAway(t *testing.T) {
	t.Parallel()
	const asUser = "setpriv --reuid=1000 --regid=1000 --clear-groups env HOME=/tmp "
	forms := map[string]string{
		"a shell":                 asUser + installer + " --quiet --trust-bundle /corp.pem --output-dir /tmp/certs -- ",
		"an entrypoint of a user": asUser + addCorp + " --quiet -- ",
	}
	base := newRootFS(newShell(t), "debian")
	compileJavaClient(base)
	base.sh("python3 -m venv /venv")
	hearing, _ := newHearing(base, nil)
	const reset = "; rm -rf /etc/gitconfig /etc/pip.conf /etc/conda /own.p12; cp /cacerts /etc/ssl/certs/java; " +
		"rm -f /etc/ssl/certs/$(openssl x509 -hash -noout -in /own.pem).0"
	base.sh("cp /etc/ssl/certs/java/cacerts /")

	for form, prefix := range forms {
		hearing.judges = map[string]string{}
		for name, choice := range ownChoices() {
			hearing.judges[name] = "true" + reset + "; " + cmp.Or(choice.setUp, "true") + "; " + prefix + choice.judge
		}
		hearing.want("in "+form, "own", true)

		// A variable and a JDK's store gain the CA too, and so does each client with no choice of its own.
		maps.DeleteFunc(hearing.judges, func(name, _ string) bool {
			return strings.HasPrefix(name, "git") || strings.HasPrefix(name, "pip") || strings.HasPrefix(name, "conda")
		})
		for name, judge := range map[string]string{"git": debianJudges()["git"], "pip": pipJudge} {
			hearing.judges[name] = "true" + reset + "; " + prefix + judge
		}
		hearing.want("in "+form, "corp", true)
	}
}
