package installcmd

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/trustbundle/installer/internal/files/watch"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/distro"
	"github.com/trustbundle/installer/internal/store/truststore"
	"github.com/trustbundle/installer/trustbundle"
)

const (
	name = "nvcf-trust-bundle-install"

	defaultTrustBundle  = "/nvcf/trust/nvcf-ca-bundle.pem"
	defaultOutputBundle = "/merged-certs/" + truststore.Bundle
)

// config is a command line, parsed.
type config struct {
	systemBundle, outputBundle, outputDir string
	fallbackSystemBundle, passwordFile    string
	receipt, copyTo                       string
	forClients                            clientList
	distributionPaths                     bool
	trustBundles, pins, pinFiles          []string
	otherTrustBundles, otherPins          []string
	distrust                              distrustList
	dropExpired, strict                   bool
	ready, watch                          bool
	interval, wait                        time.Duration
	json, quiet, version, help            bool
	command                               []string

	trustVariables        []string
	withDirs, withoutDirs []string
	withEnv, withoutEnv   []string
	addTo                 string
	undo                  bool
	overlay               trustbundle.Overlay
	printEnv              envFormat

	// isSubcommand is whether the process has other arguments than the installer's.
	isSubcommand bool
}

func newFlagSet() *pflag.FlagSet {
	f := pflag.NewFlagSet(name, pflag.ContinueOnError)
	f.SortFlags = false
	f.SetOutput(io.Discard)
	return f
}

func (c *config) flagSet() *pflag.FlagSet {
	f := c.flagsForPeople()
	f.AddFlagSet(c.flagsForSteps())
	return f
}

func (c *config) flagsForPeople() *pflag.FlagSet {
	f := newFlagSet()
	// The few that most users need come first.
	f.StringArrayVar(&c.trustBundles, "trust-bundle", []string{defaultTrustBundle},
		"private CAs at `PATH`: a file, a directory, a pipe, or - for stdin; repeatable")
	f.StringArrayVar(&c.pins, "expected-fingerprint", nil,
		"require the private CAs to have the bundle fingerprint `FP`; repeatable, any may match")
	f.StringVar(&c.outputBundle, "output-bundle", defaultOutputBundle,
		"write the merged bundle to `PATH`, or - for stdout")
	f.StringVar(&c.outputDir, "output-dir", "",
		"write a whole trust store to `DIR` instead: bundle, OpenSSL hash names, Java store")
	f.StringVar(&c.addTo, "add-to", "", "add to the stores of the file system at `ROOT` instead, usually /")
	f.BoolVar(&c.undo, "undo", false, "with --add-to, take out all that was added, and prove that it is gone")
	f.Var(&c.printEnv, "print-env", "print the clients' variables in place of the report, as `FORMAT`: sh or dotenv")
	f.StringArrayVar(&c.trustVariables, "trust-bundle-env", nil, "private CAs in the variable `NAME`; repeatable")
	f.StringVar(&c.systemBundle, "system-bundle", distro.UsualBundle,
		"public roots at `PATH`, \"\" for none; if not given, the RHEL, SUSE and Alpine paths are tried too")
	f.StringVar(&c.fallbackSystemBundle, "fallback-system-bundle", "",
		"public roots at `PATH`, if the system bundle is missing or has no bytes")
	f.StringArrayVar(&c.pinFiles, "expected-fingerprint-file", nil, "read such fingerprints from `PATH`, one a line")
	f.StringVar(&c.passwordFile, "password-file", "", "read a password for PKCS#12 inputs from `PATH`")
	f.BoolVar(&c.distributionPaths, "distribution-paths", false,
		"with --output-dir, add the file names of RHEL and SUSE")
	f.StringArrayVar(&c.withDirs, "with-dir", nil, "with --add-to, look for stores in `DIR` too; repeatable")
	f.StringArrayVar(&c.withoutDirs, "without-dir", nil, "with --add-to, leave `DIR` alone; repeatable")
	f.StringArrayVar(&c.withEnv, "with-env", nil, "point the variable `NAME` at the CAs too; repeatable")
	f.StringArrayVar(&c.withoutEnv, "without-env", nil, "leave the variable `NAME` as it is; repeatable")
	f.Var(&c.distrust, "distrust",
		"leave out, and with --add-to take out, the CAs in `FILE`, or the one with this SHA-256; repeatable")
	f.BoolVar(&c.dropExpired, "drop-expired", false, "leave out expired certificates")
	f.Var(&c.forClients, "for-client",
		"the client `NAME` must load the result: gnutls, go, java, openssl or rustls; repeatable "+
			"(default gnutls, and rustls for the default output)")
	f.BoolVar(&c.strict, "strict", false, "fail on warnings, but for those about public roots; on dates only if no private CA is valid now")
	f.BoolVar(&c.watch, "watch", false, "stay, and install again whenever an input changes")
	f.DurationVar(&c.interval, "interval", watch.DefaultInterval, "with --watch, look at the inputs every `DURATION`")
	f.BoolVar(&c.ready, "ready", false, "for probes: only check that a complete output exists")
	f.DurationVar(&c.wait, "wait", 0, "with --ready, wait up to `DURATION` for it")
	f.BoolVar(&c.json, "json", false, "print the report as one line of JSON")
	f.BoolVar(&c.quiet, "quiet", false, "print only warnings and errors")
	f.StringVar(&c.overlay.Dir, "overlay", "",
		"with --add-to, leave ROOT alone and write copies of its stores under `DIR`")
	f.BoolVar(&c.version, "version", false, "print the version")
	f.BoolVarP(&c.help, "help", "h", false, "print this help")
	return f
}

func (c *config) flagsForSteps() *pflag.FlagSet {
	f := newFlagSet()
	f.StringVar(&c.receipt, "receipt", "",
		"write one line of JSON about the install to `PATH`, such as /dev/termination-log")
	f.StringVar(&c.copyTo, "copy-to", "",
		"only copy this program, the system bundle and any CAs of --trust-bundle-env into `DIR`, to run in another image")
	f.StringArrayVar(&c.otherTrustBundles, "other-trust-bundle", nil, "more private CAs at `PATH`, with a pin of their own; repeatable")
	f.StringArrayVar(&c.otherPins, "other-fingerprint", nil, "require those, all together, to have the fingerprint `FP`; repeatable")
	f.IntVar(&c.overlay.Slots, "slots", 0, "with --overlay, also write the links for `N` slots")
	f.StringArrayVar(&c.overlay.Mounted, "mounted", nil,
		"with --overlay, a volume will hide `PATH` in the container; repeatable")
	f.StringArrayVar(&c.overlay.MountedFiles, "mounted-file", nil, "as --mounted, where `PATH` will be a single file; repeatable")
	f.StringArrayVar(&c.overlay.StorePaths, "store-at", nil, "with --overlay, the container has our store at `DIR` too; repeatable")
	return f
}

func helpText() string {
	return `Merge the system's roots with private CAs, and write the result atomically.

Usage:
  ` + name + ` [flags] [-- command [args...]]

With a command, it installs and then becomes that command, with SSL_CERT_FILE and
other clients' variables pointing at the result.

Examples:
  ` + name + ` --trust-bundle corp-ca.pem --output-bundle out/ca-certificates.crt
  ` + name + ` --trust-bundle corp-ca.pem --output-dir /tmp/certs -- curl https://server
  ` + name + ` --trust-bundle corp-ca.pem --add-to /

Flags:
` + new(config).flagsForPeople().FlagUsagesWrapped(100) + `
Flags that trustctl gives a Pod's steps:
` + new(config).flagsForSteps().FlagUsagesWrapped(100) + `
Exit codes: 0 installed; 1 not installed, and the old output stands; 2 usage.
`
}

// parseArgs returns a usable config also with an error, which is one of usage.
func parseArgs(args []string, canExec bool) (*config, error) {
	c := new(config)
	f := c.flagSet()
	if err := f.Parse(withDoubleDashes(f, args)); err != nil || c.help || c.version {
		return c, err
	}
	dash := f.ArgsLenAtDash()
	if f.NArg() > 0 && dash != 0 {
		return c, fmt.Errorf("unexpected argument %q: a file needs --trust-bundle before it, and a command needs --", f.Arg(0))
	}
	if dash == 0 {
		c.command = append([]string{}, f.Args()...)
	}
	c.systemBundle = blankToEmpty(c.systemBundle)
	switch {
	case f.Changed("system-bundle"), c.ready:
	case f.Changed("add-to"):
		c.systemBundle = c.fallbackSystemBundle // An image gets no roots that it was not given.
	default:
		c.systemBundle = trustbundle.FindSystemBundle()
	}
	if len(c.trustVariables)+len(c.otherTrustBundles) > 0 && !f.Changed("trust-bundle") {
		c.trustBundles = nil
	}
	if c.fallbackSystemBundle != "" && c.systemBundle != "" && isAbsent(c.systemBundle) {
		c.systemBundle = c.fallbackSystemBundle
	}
	if (f.Changed("output-dir") || f.Changed("add-to")) && !f.Changed("output-bundle") {
		c.outputBundle = ""
	}
	return c, c.checkUsage(f, canExec)
}

// output returns the file or directory that is written.
func (c *config) output() string { return cmp.Or(c.outputDir, c.overlay.Dir, c.outputBundle) }

// setsVariables reports whether the clients' variables are set or printed.
func (c *config) setsVariables() bool { return c.command != nil || c.printEnv != "" }

// inputs returns every path that is read.
func (c *config) inputs() []string {
	paths := slices.Concat(c.trustBundles, c.otherTrustBundles, c.pinFiles, c.distrust.files)
	for _, path := range []string{c.passwordFile, c.systemBundle} {
		if path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

// options fails on a pin that is no fingerprint. That is a mismatch, not a
// usage error, because it is one in NVCF's own installer.
func (c *config) options(env Env) (trustbundle.Options, error) {
	opts := trustbundle.Options{
		SystemBundle: c.systemBundle, TrustBundles: c.trustBundles, OtherTrustBundles: c.otherTrustBundles, PinFiles: c.pinFiles,
		DropExpired: c.dropExpired, DistrustIdentities: c.distrust.identities, DistrustFiles: c.distrust.files, Strict: c.strict,
		OutputBundle: blankToEmpty(c.outputBundle), OutputDir: c.outputDir,
		PasswordFile: c.passwordFile, ForClients: c.forClients, DistributionPaths: c.distributionPaths,
		AddTo: c.addTo, Undo: c.undo, Overlay: c.overlay, Environ: env.Environ,
		WithDirs: c.withDirs, WithoutDirs: c.withoutDirs, WithEnv: c.withEnv, WithoutEnv: c.withoutEnv,
		Command: c.command, SetsVariables: c.addTo == "" && c.setsVariables(),
		Stdin: env.Stdin, Stdout: env.Stdout,
	}
	if c.overlay.Slots > 0 {
		opts.Overlay.MountsAt = truststore.MountsOfSteps
	}
	opts.Overlay.InUse = c.watch && c.overlay.Dir != ""
	if c.addTo != "" && (c.setsVariables() || c.undo) {
		root, _ := filepath.Abs(c.addTo) // Without one, the name is as good.
		opts.FallbackDir = filepath.Join(os.TempDir(), truststore.FallbackName(os.Geteuid(), root))
	}
	if c.undo {
		return opts, nil
	}
	for _, name := range c.trustVariables {
		value := clientenv.Environ(env.Environ).Get(name)
		if value == "" {
			return opts, hint.With(
				fmt.Errorf("$%s: no certificate: the variable is unset or empty", name),
				"set it to the CAs' PEM, or to base64 of their file",
			)
		}
		opts.TrustFiles = append(opts.TrustFiles, trustbundle.File{Name: "$" + name, Data: []byte(value)})
	}
	var err, otherErr error
	opts.Pins, err = parsePins("--expected-fingerprint", c.pins)
	opts.OtherPins, otherErr = parsePins("--other-fingerprint", c.otherPins)
	return opts, cmp.Or(err, otherErr)
}

func parsePins(flag string, texts []string) (pins []trustbundle.BundleFingerprint, err error) {
	for _, text := range texts {
		pin, err := trustbundle.ParseBundleFingerprint(text)
		if err != nil {
			err = fmt.Errorf("trust bundle fingerprint mismatch: %s is %w", flag, err)
			return nil, hint.With(err, `"trustctl fingerprint FILE" prints the value to pin`)
		}
		pins = append(pins, pin)
	}
	return pins, nil
}

// withDoubleDashes respells -trust-bundle as --trust-bundle, for scripts that
// were written for the standard flag package. It leaves alone the values of flags
// and all that follows "--". An unknown name is returned alone, for pflag to refuse.
func withDoubleDashes(f *pflag.FlagSet, args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		spelled, ok := strings.CutPrefix(args[i], "-")
		spelled = strings.TrimPrefix(spelled, "-")
		name, _, hasValue := strings.Cut(spelled, "=")
		if flag := f.Lookup(name); ok && flag != nil {
			args[i] = "--" + spelled
			if !hasValue && flag.NoOptDefVal == "" {
				i++
			}
		} else if ok && len(name) > 1 {
			// pflag would read -hash as -h and more, and ignores -test.*.
			return []string{"--" + name}
		}
	}
	return args
}

func blankToEmpty(s string) string {
	if strings.TrimSpace(s) == "" {
		return ""
	}
	return s
}
