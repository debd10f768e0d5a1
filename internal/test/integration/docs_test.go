package integration

// The commands in the docs need a node, so the end-to-end tests run those.

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/test/testca"
)

func pages() (all []string) {
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md"} {
		all = append(all, must(filepath.Glob(inRepo(pattern)))...)
	}
	return all
}

// codeBlocks returns the text of each block of one language in a page.
func codeBlocks(t *testing.T, page, language string) (blocks []string) {
	pattern := regexp.MustCompile("(?ms)^```" + language + "\n(.*?)^```$")
	for _, match := range pattern.FindAllStringSubmatch(testca.ReadFile(t, page), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func TestTheGoInTheDocsIsInTheSource(t *testing.T) {
	oneLine := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	source := newShell(t).Run("find", inRepo(""), "-name", "*.go", "-exec", "cat", "{}", "+")
	source = oneLine(strings.ReplaceAll(source, "\n//", "\n")) // some of it is in doc comments

	checked := 0
	for _, page := range pages() {
		for _, block := range codeBlocks(t, page, "go") {
			checked++
			if !strings.Contains(source, oneLine(block)) {
				t.Errorf("%s has Go that is not in the source:\n%s", page, block)
			}
		}
	}
	if checked == 0 {
		t.Error("no page has a block of Go")
	}
}

func TestTheHelpInTheDocsIsWhatTheProgramsPrint(t *testing.T) {
	sh, checked := newShell(t), 0
	for _, page := range pages() {
		for _, block := range codeBlocks(t, page, "console") {
			checked++
			prompt, output, _ := strings.Cut(block, "\n")
			command := strings.Fields(strings.TrimPrefix(prompt, "$ "))
			if diff := cmp.Diff(output, sh.Run(command...)); diff != "" {
				t.Errorf("%s: %s (-page +program):\n%s", page, prompt, diff)
			}
		}
	}
	if checked == 0 {
		t.Error("no page has a console block")
	}
}

func TestTheDocsListEveryCode(t *testing.T) {
	const codes, states = `Code += "(.*?)"`, `State += "(.*?)"`
	tests := []struct{ source, pattern, page string }{
		{"trustbundle/warning.go", codes, "docs/installer.md"},
		{"internal/wiring/notes.go", codes, "docs/kubernetes.md"},
		{"internal/probe/probe.go", codes, "docs/troubleshooting.md"},
		{"internal/kube/audit/judge/report.go", states, "docs/audit.md"},
		{"internal/kube/manifest/warnings.go", codes, "docs/kubernetes.md"},
		{"internal/kube/nvcfvalues/settings.go", codes, "docs/nvcf.md"},
	}
	for _, test := range tests {
		t.Run(test.source, func(t *testing.T) {
			matches := regexp.MustCompile(test.pattern).FindAllStringSubmatch(testca.ReadFile(t, repo, test.source), -1)
			if len(matches) == 0 {
				t.Error("the source has no codes")
			}
			page := testca.ReadFile(t, repo, test.page)
			for _, match := range matches {
				if !strings.Contains(page, "`"+match[1]+"`") {
					t.Errorf("%s does not list %s", test.page, match[1])
				}
			}
		})
	}
}

func TestTheLinksInTheDocsLeadSomewhere(t *testing.T) {
	localLink := regexp.MustCompile(`\]\(([^):#]*)#?([^)]*)\)`)
	notInAnchor := regexp.MustCompile(`[^-a-z0-9 \n#]`)
	for _, page := range pages() {
		for _, link := range localLink.FindAllStringSubmatch(testca.ReadFile(t, page), -1) {
			file, anchor := link[1], link[2]
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			text, err := os.ReadFile(target)
			if err != nil {
				t.Errorf("%s: %v", page, err)
				continue
			}
			anchors := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(string(text)), ""), " ", "-")
			if anchor != "" && !strings.Contains(anchors, "#-"+anchor+"\n") {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
		}
	}
}
