package finder

import (
	"path"
	"slices"
	"strings"

	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
)

// The directories from which each browser takes its policies.
const (
	chromiumPolicyDir         = "/etc/chromium/policies/managed"
	chromePolicyDir           = "/etc/opt/chrome/policies/managed"
	chromeForTestingPolicyDir = "/etc/opt/chrome_for_testing/policies/managed"
	firefoxPolicyDir          = "/etc/firefox/policies"
)

func chromiumAt(dir string) *Store {
	return &Store{Kind: kinds.Chromium, Format: kinds.ChromiumPolicies{}, Name: dir, IsDir: true}
}

// findBrowsers finds the ones that packages install.
func (s *search) findBrowsers() {
	for _, browser := range []struct {
		policies        string
		programs, signs []string
	}{
		{
			policies: chromiumPolicyDir,
			programs: []string{"chromium", "chromium-browser"},
			signs:    []string{"/usr/bin/chromium", "/usr/bin/chromium-browser", "/usr/lib/chromium"},
		},
		{policies: chromePolicyDir, programs: []string{"google-chrome"}, signs: []string{"/opt/google/chrome"}},
		{policies: chromeForTestingPolicyDir},
	} {
		store := chromiumAt(browser.policies)
		store.InUse = slices.ContainsFunc(browser.programs, s.isOnPath)
		if store.InUse || s.files.Exists(store.Name) || slices.ContainsFunc(browser.signs, s.files.Exists) {
			s.add(store)
		}
	}
	if s.hasSystemFirefoxPolicy() {
		s.addFirefox(firefoxPolicyDir)
	}
}

func (f *Finder) hasSystemFirefoxPolicy() bool {
	return f.files.Exists(path.Join(firefoxPolicyDir, kinds.FirefoxPolicyName))
}

func isBrowserName(name string) bool {
	return name == "chrome" || name == "firefox" || name == "firefox-esr" || isHeadlessShellName(name)
}

func isHeadlessShellName(name string) bool {
	return name == "headless_shell" || name == "chrome-headless-shell"
}

// findBrowserIn takes a browser that the walk has seen, such as one that Playwright or Puppeteer has fetched.
func (s *search) findBrowserIn(dir, program string) {
	switch name := path.Base(dir); {
	case isHeadlessShellName(program):
		s.addNotInUse(&Store{Kind: kinds.Chromium, Format: kinds.HeadlessShell{}, Name: path.Join(dir, program)})
	case program == "chrome" && name == "chrome-linux":
		s.add(chromiumAt(chromiumPolicyDir))
		s.add(chromiumAt(chromeForTestingPolicyDir))
	case program == "chrome" && strings.HasPrefix(name, "chrome-linux"):
		s.add(chromiumAt(chromeForTestingPolicyDir))
	case program != "chrome" && (strings.HasPrefix(name, "firefox") || s.files.Exists(path.Join(dir, "application.ini"))):
		// Firefox reads one file, and the system's would hide the one beside the program.
		if own := path.Join(dir, "distribution"); s.files.Exists(own) && !s.hasSystemFirefoxPolicy() {
			s.addFirefox(own)
		} else {
			s.addFirefox(firefoxPolicyDir)
		}
	}
}

func (s *search) addFirefox(dir string) {
	inUse := s.isOnPath("firefox") || s.isOnPath("firefox-esr")
	s.add(&Store{Kind: kinds.Firefox, Format: kinds.FirefoxPolicies{}, Name: dir, IsDir: true, InUse: inUse})
}

// addNotInUse takes a store that nothing can reach. It is only reported, wherever it lies.
func (s *search) addNotInUse(store *Store) {
	s.add(store)
	if kept := s.byPath[store.Path]; kept != nil {
		kept.InUse = false
	}
}
