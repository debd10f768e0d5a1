package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/test/testca"
	"github.com/trustbundle/installer/internal/test/testimage"
)

// A hearing has real clients judge the stores of a root file system.
type hearing struct {
	rootFS
	// judges are scripts that succeed if they trust 127.0.0.1:$PORT.
	judges map[string]string
	// ports has a server for the image's own root, and one for the private CA.
	ports map[string]string
}

// newHearing puts the two CAs at /own.pem and /corp.pem.
func newHearing(r rootFS, judges map[string]string) (t hearing, own *testca.Cert) {
	own, corp := testca.Root("Own"), testca.Root("Corp")
	r.Write("root/own.pem", own.PEM())
	r.Write("root/corp.pem", corp.PEM())
	return hearing{r, judges, map[string]string{"own": portOf(own.Leaf().Serve(r)), "corp": portOf(corp.Leaf().Serve(r))}}, own
}

func (t hearing) want(when, server string, wantTrust bool) {
	t.Helper()
	distrust := regexp.MustCompile(`(?i)verif|issuer|unknown authority|certification path|CERT_AUTHORITY_INVALID`)
	for name, script := range t.judges {
		r := t.Try(t.inside("PORT=" + t.ports[server] + "; URL=https://127.0.0.1:$PORT/; " + script)...)
		if output := r.Stdout + r.Stderr; (r.Code == 0) != wantTrust || !wantTrust && !distrust.MatchString(output) {
			t.Errorf("%s, %s and the server of %s: exit %d, want trust: %v\n%.2000s", when, name, server, r.Code,
				wantTrust, output)
		}
	}
}

const (
	addCorp = installer + " --trust-bundle /corp.pem --add-to /"
	undo    = installer + " --add-to / --undo"
)

// run requires each judge to refuse before, to accept after, and to refuse after an undo.
func (t hearing) run() {
	t.Helper()
	const checksums = "find /etc /opt /usr/local -name 'cacert*' -type f -o -path '/etc/*' -type f | sort | xargs sha256sum; find /etc /usr/local | sort"
	t.want("before", "corp", false)
	before := t.sh(checksums)
	if report := t.sh(addCorp); strings.Count(report, "unreached") > strings.Count(report, "(nss)") {
		t.Error(report)
	}
	t.want("after adding", "corp", true)
	t.want("after adding", "own", true)
	t.sh(undo)
	if diff := cmp.Diff(before, t.sh(checksums)); diff != "" {
		t.Errorf("after an undo (-before +after):\n%s", diff)
	}
	t.want("after an undo", "corp", false)
}

func debianJudges() map[string]string {
	return map[string]string{
		"apt":          "/usr/lib/apt/apt-helper download-file $URL /tmp/got$$",
		"curl":         "curl -sS $URL",
		"git":          "git ls-remote $URL",
		"GnuTLS":       "gnutls-cli -p $PORT 127.0.0.1",
		"Go":           "client 127.0.0.1:$PORT",
		"Debian's JDK": "/usr/bin/java -cp /srv Get $URL",
	}
}

// bakeOwnRoot adds /own.pem to an image as its author would.
const bakeOwnRoot = "cp /own.pem /usr/local/share/ca-certificates/own.crt; update-ca-certificates"

func compileJavaClient(r rootFS) { r.Run("javac", "-d", "root/srv", r.Write("Get.java", javaClient)) }

func TestRealClientsJudgeADebianImage(t *testing.T) {
	t.Parallel()
	r := newRootFS(newShell(t), "debian")
	r.layer(tool("jdk"), "/opt/jdk")
	r.layer(tool("python"), "/opt/conda")
	// Both are mounts here, which the walk does not enter.
	r.environ = append(r.environ, "JAVA_HOME=/opt/jdk/lib/jvm", "CONDA_PREFIX=/opt/conda")
	compileJavaClient(r)
	judges := debianJudges()
	maps.Copy(judges, map[string]string{
		"a JDK with its own cacerts": "$JAVA_HOME/bin/java -cp /srv Get $URL",
		"requests":                   `/opt/conda/bin/python -B -c "import requests; requests.get('$URL')"`,
		"pip":                        "/opt/conda/bin/python -B -m pip install --use-deprecated=legacy-certs --retries=0 --no-index --dry-run -r $URL",
	})
	hearing, _ := newHearing(r, judges)
	r.sh(bakeOwnRoot + `
		$JAVA_HOME/bin/keytool -importcert -noprompt -cacerts -storepass changeit -file /own.pem
		for file in $(find /opt/conda -name cacert.pem -type f); do cat /own.pem >>$file; done`)
	hearing.run()
}

func TestDebiansToolKeepsOurCAsUntilTheyAreUndone(t *testing.T) {
	t.Parallel()
	r := newRootFS(newShell(t), "debian")
	compileJavaClient(r)
	hearing, _ := newHearing(r, debianJudges())
	r.sh(addCorp + "; " + bakeOwnRoot + " --fresh")
	hearing.want("after update-ca-certificates", "corp", true)
	r.Contains(r.sh(addCorp), "added 1 private CA")
	r.sh(undo)
	hearing.want("after an undo", "corp", false)
	hearing.want("after an undo", "own", true)
	if left := r.sh("find /etc /usr/local -name '*trustbundle*' -o -path '/etc/ssl/*' -xtype l"); left != "" {
		t.Errorf("these are left:\n%s", left)
	}
}

// fetchWithChromium fails unless it gets $URL. Chromium exits 0 also with an error page, which names the error.
const fetchWithChromium = `page=$(chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking \
	--disable-component-update --disable-dev-shm-usage --user-data-dir=/tmp/profile --dump-dom $URL 2>&1 || true)
	rm -rf /tmp/profile # Its cache keeps the CA that it has seen.
	case $page in *ERR_CERT*) echo "$page" | grep -o 'ERR_CERT[A-Z_]*'; exit 1 ;; *"<body>"*) ;; *) echo "$page"; exit 1 ;; esac`

// Firefox prints nothing about a refusal, so the server says whether it was asked.
func TestFirefoxJudgesItsPolicies(t *testing.T) {
	t.Parallel()
	r, corp := newRootFS(newShell(t), "firefox"), testca.Root("Corp")
	r.Write("root/corp.pem", corp.PEM())
	var requests, refusals atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{corp.Leaf().TLS()}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			refusals.Add(1)
		}
	}
	server.StartTLS()
	defer server.Close()
	trusts := func() bool {
		requests.Store(0)
		refusals.Store(0)
		browser := r.Start("firefox.log", r.inside("exec firefox-esr --headless --profile $(mktemp -d) "+server.URL)...)
		defer func() { _ = browser.Process.Kill() }()
		testca.Eventually(t, "Firefox to connect", func() bool { return requests.Load()+refusals.Load() > 0 })
		return requests.Load() > 0
	}

	before := trusts()
	r.sh(addCorp)
	added := trusts()
	r.sh(undo + " --without-dir /tmp") // Its profiles there keep what they have imported.
	if undone := trusts(); before || !added || undone {
		t.Errorf("Firefox trusts the CA before: %v, after adding: %v, and after an undo: %v", before, added, undone)
	}
}

func TestChromiumJudgesItsPolicies(t *testing.T) {
	t.Parallel()
	hearing, own := newHearing(newRootFS(newShell(t), "chromium"), map[string]string{"Chromium": fetchWithChromium})
	hearing.Write(
		"root/etc/chromium/policies/managed/own.json",
		`{"CACertificates": ["`+base64.StdEncoding.EncodeToString(own.DER)+`"]}`,
	)
	hearing.run()
}

func TestJavaJudgesEachFormOfKeystore(t *testing.T) {
	const noPassword = "-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE -J-Dkeystore.pkcs12.macAlgorithm=NONE"
	for name, form := range map[string]string{
		"PKCS12 with no password": "-storetype PKCS12 " + noPassword,
		"PKCS12 with a password":  "-storetype PKCS12",
		"PKCS12 of old":           "-storetype PKCS12 -J-Dkeystore.pkcs12.legacy",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh := shellWithCAs(t)
			sh.Write("root/opt/jdk/lib/security/other", "")
			keytool := func(args string) string {
				return sh.Run(strings.Fields("keytool -noprompt -keystore root/opt/jdk/lib/security/cacerts -storepass changeit " + form + " " + args)...)
			}
			keytool("-importcert -alias own -file system.pem")
			sh.Run(installer, "--trust-bundle=new.pem", "--add-to=root")
			if got := keytool("-list"); strings.Count(got, "trustedCertEntry") != 2 || !strings.Contains(got, "\ntrustbundle-") {
				t.Errorf("after adding:\n%s", got)
			}

			keytool("-importcert -alias later -file old.pem") // This puts every entry into one part.
			sh.Run(installer, "--add-to=root", "--undo")
			if got := keytool("-list"); strings.Count(got, "trustedCertEntry") != 2 || strings.Contains(got, "trustbundle-") {
				t.Errorf("after an undo:\n%s", got)
			}
		})
	}
}

// Debian's p11-kit reads one built-in path, which is here a link to the anchors of another layout.
func TestP11KitJudgesTheAnchors(t *testing.T) {
	const extract = "trust extract --overwrite --comment --filter=ca-anchors --purpose=server-auth --format="
	tests := []struct {
		name                         string
		layOut                       func(testimage.Image, *testca.Cert)
		source, bundle, java, hashes string
	}{
		{
			name: "RHEL", layOut: testimage.Image.RHEL, source: "/etc/pki/ca-trust/source",
			bundle: "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", java: "/etc/pki/ca-trust/extracted/java/cacerts",
			hashes: "/etc/pki/ca-trust/extracted/pem/directory-hash",
		},
		{
			name: "SUSE", layOut: testimage.Image.SUSE, source: "/etc/pki/trust",
			bundle: "/var/lib/ca-certificates/ca-bundle.pem",
			java:   "/var/lib/ca-certificates/java-cacerts",
			hashes: "/var/lib/ca-certificates/pem",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			r := newRootFS(newShell(t), "debian")
			compileJavaClient(r)
			hearing, own := newHearing(r, map[string]string{
				"the bundle":     "curl -sS --capath /srv --cacert /image" + test.bundle + " $URL",
				"the hash names": "openssl s_client -verify_return_error -no-CAfile -no-CAstore -CApath /image" + test.hashes + " -connect 127.0.0.1:$PORT",
				"the keystore":   "java -Djavax.net.ssl.trustStore=/image" + test.java + " -cp /srv Get $URL",
			})
			img := testimage.Image{TB: t, Dir: r.Path("root/image")}
			test.layOut(img, own)
			img.Write(test.source+"/anchors/own.crt", own.PEM(), 0o644)
			regenerate := fmt.Sprintf("ln -sfn /image%s /etc/ssl/certs/ca-certificates.crt; %spem-bundle /image%s; %[2]sjava-cacerts /image%[4]s; %[2]spem-directory-hash /image%[5]s",
				test.source, extract, test.bundle, test.java, test.hashes)
			r.sh(regenerate)

			hearing.want("before", "corp", false)
			r.sh(addCorp + "image")
			hearing.want("after adding", "corp", true)
			r.sh(regenerate)
			hearing.want("after p11-kit", "corp", true)
			r.sh(installer + " --add-to /image --undo")
			hearing.want("after an undo", "corp", false)
			hearing.want("after an undo", "own", true)
		})
	}
}

func TestVariablesCoverWhatAUserCannotWrite(t *testing.T) {
	t.Parallel()
	r := newRootFS(newShell(t), "debian")
	compileJavaClient(r)
	const asUser = "setpriv --reuid=1000 --regid=1000 --clear-groups env HOME=/tmp " + addCorp
	judges := map[string]string{"requests": `python3 -c "import requests; requests.get('$URL')"`}
	for _, name := range []string{"curl", "git", "Go", "Debian's JDK"} {
		judges[name] = debianJudges()[name]
	}
	for name, script := range judges {
		judges[name] = asUser + " --quiet -- " + script
	}
	hearing, _ := newHearing(r, judges)
	r.sh(bakeOwnRoot)
	hearing.want("as an entrypoint", "corp", true)
	hearing.want("as an entrypoint", "own", true)
	r.Fails("(?s)hint: run it as a user who can write.*/etc/trustbundle: permission denied", r.inside(asUser)...)
}

// imageWithCAs returns a shell with system.pem, old.pem and new.pem, and an image in a small file system.
func imageWithCAs(t *testing.T) (shell, testimage.Image) {
	sh := shellWithCAs(t)
	return sh, testimage.Image{TB: t, Dir: tmpfs(sh, "root", "1m")}
}

func TestAKillAtAnySystemCallLeavesEveryStoreWhole(t *testing.T) {
	add := func(ca string) []string { return []string{installer, "--trust-bundle=" + ca, "--add-to=root"} }
	root := testca.Root("Root")
	tests := []struct {
		name         string
		layOut       func(testimage.Image, *testca.Cert)
		before, step []string
	}{
		{name: "a first run", layOut: testimage.Image.Alpine, step: add("new.pem")},
		{name: "a rotation", layOut: testimage.Image.Debian, before: add("old.pem"), step: add("new.pem")},
		{
			name:   "an undo",
			layOut: testimage.Image.Distroless,
			before: add("old.pem"),
			step:   []string{installer, "--add-to=root", "--undo"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			sh, img := imageWithCAs(t)
			reset := func() {
				sh.Run("find", "root", "-mindepth", "1", "-delete")
				test.layOut(img, root)
				if test.before != nil {
					sh.Run(test.before...)
				}
			}
			reset()
			before := img.Snapshot()
			sh.Run(test.step...)
			after := img.Snapshot()

			kills := 0
			for call := range strings.FieldsSeq("mkdirat write fchmod fchown fsync symlinkat renameat renameat2 unlinkat") {
				for n := 1; ; n++ {
					reset()
					inject := fmt.Sprintf("inject=%s:signal=KILL:when=%d", call, n)
					if sh.Try(append([]string{"strace", "-f", "-o", "trace", "-e", "trace=" + call, "-e", inject}, test.step...)...).Code == 0 {
						break
					}
					kills++
					wantOldOrNew(t, inject, img.Snapshot(), before, after)
					sh.Run(test.step...)
					if diff := cmp.Diff(after, img.Snapshot()); diff != "" {
						t.Fatalf("%s: the next run did not finish (-want +got):\n%s", inject, diff)
					}
				}
			}
			if kills < 10 {
				t.Errorf("it was killed only %d times", kills)
			}
		})
	}
}

// wantOldOrNew passes over our own store, whose faults have a test of their own.
func wantOldOrNew(t *testing.T, when string, got, before, after map[string]string) {
	t.Helper()
	for _, snapshot := range []map[string]string{got, before} {
		for name := range snapshot {
			isOurs := strings.HasPrefix(name, "/etc/trustbundle") || strings.Contains(name, ".trustbundle-stage")
			if !isOurs && got[name] != before[name] && got[name] != after[name] {
				t.Fatalf("%s: %s is neither old nor new: %q", when, name, got[name])
			}
		}
	}
}

func TestEachFaultOfAStoreHasItsName(t *testing.T) {
	const bundle = "/etc/ssl/certs/ca-certificates.crt"
	root := testca.Root("Root")
	tests := []struct {
		name    string
		prepare func(shell, testimage.Image)
		want    string
	}{
		{
			"a bind mount",
			func(sh shell, img testimage.Image) { bind(sh, sh.Write("own.pem", root.PEM()), img.Path(bundle)) },
			"/etc/ssl/cert.*bind-mounted file",
		},
		{"a full disk", func(sh shell, _ testimage.Image) { sh.Try("sh", "-c", "cat /dev/zero >root/filler") }, "/etc/trustbundle: no space left"},
		{"a FIFO", func(sh shell, _ testimage.Image) { sh.Run("mkfifo", "root/etc/ssl/cert.pem") }, "/etc/ssl/cert.*not a regular file"},
		{
			"a read-only root",
			func(sh shell, img testimage.Image) {
				sh.Check(syscall.Mount("", img.Dir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
			},
			"/etc/trustbundle: read-only file system",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			sh, img := imageWithCAs(t)
			img.Debian(root)
			test.prepare(sh, img)
			sh.Fails(test.want, installer, "--trust-bundle=new.pem", "--add-to=root")
			if img.Read(bundle) != root.PEM() {
				t.Error("the bundle has changed")
			}
		})
	}
}

func TestAStoreKeepsItsOwner(t *testing.T) {
	const bundle = "/etc/ssl/certs/ca-certificates.crt"
	sh, img := imageWithCAs(t)
	img.Debian(testca.Root("Root"))
	sh.Check(os.Chown(img.Path(bundle), 12, 34))
	sh.Run(installer, "--trust-bundle=new.pem", "--add-to=root", "--overlay=overlay")
	sh.Run(installer, "--trust-bundle=new.pem", "--add-to=root")
	if got := sh.Run("stat", "--format=%u:%g", "root"+bundle, "overlay"+bundle); got != "12:34\n12:34\n" {
		t.Errorf("the owners are %q", got)
	}
}

// ownerAndOneUser is a POSIX ACL under which the owner and the user 1000 may read, and the file's group may not.
const ownerAndOneUser = "\x02\x00\x00\x00" +
	"\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\xe8\x03\x00\x00" + "\x04\x00\x00\x00\xff\xff\xff\xff" +
	"\x10\x00\x04\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"

func TestAStoreKeepsItsACL(t *testing.T) {
	const bundle, attribute = "/etc/ssl/certs/ca-certificates.crt", "system.posix_acl_access"
	sh, img := imageWithCAs(t)
	img.Debian(testca.Root("Root"))
	sh.Check(syscall.Setxattr(img.Path(bundle), attribute, []byte(ownerAndOneUser), 0))
	sh.Run(installer, "--trust-bundle=new.pem", "--add-to=root", "--overlay="+tmpfs(sh, "overlay", "9m"))
	sh.Run(installer, "--trust-bundle=new.pem", "--add-to=root")

	for _, name := range []string{"root" + bundle, "overlay" + bundle} {
		acl := make([]byte, len(ownerAndOneUser))
		if _, err := syscall.Getxattr(sh.Path(name), attribute, acl); err != nil || string(acl) != ownerAndOneUser {
			t.Errorf("%s has the ACL %q: %v", name, acl, err)
		}
	}
}

func TestAPassingReadErrorNeverDropsTheImagesRoots(t *testing.T) {
	const bundle = "/etc/ssl/certs/ca-certificates.crt"
	sh, img := imageWithCAs(t)
	root := testca.Root("Root")
	img.Alpine(root)
	faults := 0
	for n := 1; ; n++ {
		overlay := fmt.Sprint("overlay", n)
		r := sh.Try("strace", "-f", "-o", "trace", "-P", img.Path(bundle), "-e", fmt.Sprintf("inject=read:error=EIO:when=%d", n),
			installer, "--trust-bundle=new.pem", "--add-to=root", "--overlay="+overlay, "--slots=12", "--fallback-system-bundle=system.pem")
		if !strings.Contains(sh.Read("trace"), "INJECTED") {
			break
		}
		faults++
		for _, name := range []string{bundle, "/etc/trustbundle/ca-certificates.crt"} {
			if r.Code == 0 && !strings.Contains(sh.Try("cat", overlay+name).Stdout, root.PEM()) {
				t.Errorf("after an error in read %d it exits 0, and %s lacks the image's root", n, name)
			}
		}
	}
	if faults == 0 {
		t.Error("no read has failed")
	}
}
