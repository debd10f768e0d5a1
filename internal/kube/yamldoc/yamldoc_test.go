package yamldoc_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/trustbundle/installer/internal/testca"
	"github.com/trustbundle/installer/internal/kube/yamldoc"
)

// set sets path to a JSON value, or with "" removes it, in each document that
// has the path's first key.
func set(in, path, value string) (string, error) {
	stream, err := yamldoc.Parse("in", []byte(in))
	if err != nil {
		return "", err
	}
	steps := strings.Split(path, "/")
	var edits []yamldoc.Edit
	for _, d := range stream.Docs {
		root := d.Root
		if yamldoc.Get(root, steps[0]) != nil {
			root = yamldoc.Set(root, steps, yamldoc.FromJSON([]byte(value)))
		}
		edits = append(edits, yamldoc.Edit{Root: root})
	}
	out, err := stream.Write(edits)
	return string(out), err
}

type editCase struct{ in, path, value, want string }

func edits() map[string]editCase {
	return map[string]editCase{
		"layout is kept": {
			"# head\na:   # one\n    b:   'x'\n\n    l:\n    - 1 # two\n\n# three\nz: >\n  folded\n  text\n", "a/l/-", `{"k":["v"]}`,
			"# head\na:   # one\n    b:   'x'\n\n    l:\n    - 1 # two\n    - k:\n      - v\n\n# three\nz: >\n  folded\n  text\n",
		},
		"other documents are untouched": {
			"%YAML 1.1\n---\nx:   [1,2]\n...\n--- # c\na: {}\n---\n---\nx:   1", "a/b", "1",
			"%YAML 1.1\n---\nx:   [1,2]\n...\n--- # c\na:\n  b: 1\n---\n---\nx:   1",
		},
		"CRLF, BOM, no final newline": {"\ufeffa:\r\n  b: 1", "a/c", "2", "\ufeffa:\r\n  b: 1\r\n  c: 2\r\n"},
		"UTF-16":                      {testca.UTF16(binary.LittleEndian, "\ufeffa: é\n"), "a", "2", "a: 2\n"},
		"the first key of an item":    {"a:\n- b: [] # c\n  d: 1\n", "a/0/b/-", "1", "a:\n- b: # c\n  - 1\n  d: 1\n"},
		"a dash on its own line":      {"a:\n  -\n    b: 1\n  -\n    b: 2\n", "a/0", "", "a:\n  -\n    b: 2\n"},
		"flow stays flow":             {"a: {b: , c: [1]} # d\n", "a/c/-", `"yes"`, "a: {b: null, c: [1, \"yes\"]} # d\n"},
		"through an alias":            {"x: &l\n  - 1\na: *l\n", "a/-", "2", "x: &l\n  - 1\na:\n  - 1\n  - 2\n"},
		"an anchor's other users":     {"a: &l\n  - 1\nx: *l\ny: *l\n", "a/-", "2", "a:\n  - 1\n  - 2\nx: &l\n  - 1\ny: *l\n"},
		"under a merge key":           {"x: &m\n  l: [1]\na:\n  <<: *m\n", "a/l/-", "2", "x: &m\n  l: [1]\na:\n  <<: *m\n  l: [1, 2]\n"},
		"removing beside a merge key": {"x: &m {l: 1}\na:\n- <<:   *m\n  k: 2\n", "a/0/k", "", "x: &m {l: 1}\na:\n- <<:   *m\n"},
		"removing a merged key":       {"x: &m\n  l: 1\n  k: 2\na:\n  <<: *m\n", "a/l", "", "x: &m\n  l: 1\n  k: 2\na:\n  k: 2\n"},
		"after kept blank lines":      {"# h\na:\n  s: |+\n    x\n\n", "a/t", "1", "# h\na:\n  s: |+\n    x\n\n  t: 1\n"},
		"JSON": {
			"{\"x\":1}\n{\n\t\"z\": 1.10,\n\t\"a\": {\"<\": \"on\"}\n}\n", "a/b", "true",
			"{\"x\":1}\n{\n\t\"z\": 1.10,\n\t\"a\": {\n\t\t\"<\": \"on\",\n\t\t\"b\": true\n\t}\n}\n",
		},
		"JSON among YAML": {"x: 1\n---\n{\"a\": 1}\n", "a", "2", "x: 1\n---\n{\"a\":2}\n"},
	}
}

func TestEditsChangeOnlyTheirOwnLines(t *testing.T) {
	for name, tc := range edits() {
		got, err := set(tc.in, tc.path, tc.value)
		if diff := cmp.Diff(tc.want, got); err != nil || diff != "" {
			t.Errorf("%s: err = %v, (-want +got):\n%s", name, err, diff)
		}
	}
}

func TestScalarsAreReadAsKubernetesReadsThem(t *testing.T) {
	stream, err := yamldoc.Parse("in", []byte(`[yes, "yes", 0644, 0x10, 1e3, .inf, ~, 2001-01-01, "\e"]`))
	if want := `[true,"yes",420,16,1e3,".inf",null,"2001-01-01","\u001b"]`; err != nil || string(yamldoc.JSON(stream.Docs[0].Root)) != want {
		t.Errorf("got %s, %v; want %s", yamldoc.JSON(stream.Docs[0].Root), err, want)
	}
}

func TestRefusals(t *testing.T) {
	bomb := []byte("l0: &l0 [x, x]\n")
	for i := 1; i < 40; i++ {
		bomb = fmt.Appendf(bomb, "l%d: &l%[1]d [*l%d, *l%[2]d]\n", i, i-1)
	}
	for want, in := range map[string]string{
		"^in:1: .*aliases expand":   string(bomb),
		"^in:3: .*nested too deep":  "a: 1\n---\na: &a [*a]\n",
		"^in:4: invalid YAML":       "a: 1\n---\nb: 1\nc: d: e\n",
		"^in:2: .*with a tab":       "a:\n\tb: 1\n",
		"no-break space":            "a:\u00a01\nb: 1\n",
		"^in:1: .*code fence":       "```yaml\na: 1\n```\n",
		"^in:2: text is not UTF-8":  "a: 1\n# caf\xe9\n",
		"^in: input is too large.*": strings.Repeat(" ", yamldoc.MaxSize+1),
	} {
		if _, err := yamldoc.Parse("in", []byte(in)); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("err = %v, want %s", err, want)
		}
	}
}

func FuzzEdit(f *testing.F) {
	for _, tc := range edits() {
		f.Add(tc.in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		stream, err := yamldoc.Parse("in", []byte(in))
		if err != nil {
			return
		}
		var want [][]byte
		for _, d := range stream.Docs {
			if root := d.Root; root != nil {
				if yamldoc.Get(root, "a") != nil {
					root = yamldoc.Set(root, []string{"a", "new"}, yamldoc.String("v"))
				}
				if want = append(want, yamldoc.JSON(root)); !json.Valid(want[len(want)-1]) {
					t.Fatalf("invalid JSON %s", want[len(want)-1])
				}
			}
		}
		out, err := set(in, "a/new", `"v"`)
		if err != nil {
			return // to refuse is allowed; to write something else is not
		}
		if stream, err = yamldoc.Parse("out", []byte(out)); err != nil {
			t.Fatalf("%v in\n%s", err, out)
		}
		var got [][]byte
		for _, d := range stream.Docs {
			if d.Root != nil {
				got = append(got, yamldoc.JSON(d.Root))
			}
		}
		if !bytes.Equal(bytes.Join(got, nil), bytes.Join(want, nil)) {
			t.Fatalf("got %s, want %s from\n%s", got, want, out)
		}
	})
}
