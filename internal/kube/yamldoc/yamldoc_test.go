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

	"github.com/trustbundle/installer/internal/kube/yamldoc"
	"github.com/trustbundle/installer/internal/test/testca"
)

// set sets path to a JSON value, or with "" removes it, in each document that
// has the path's first key.
func set(in, path, value string) (string, error) {
	stream, err := yamldoc.Open("in", []byte(in))
	if err != nil {
		return "", err
	}
	steps := strings.Split(path, "/")
	output := yamldoc.NewOutput(false, stream)
	for i, part := range output.Parts() {
		if _, err := part.Parse(); err != nil {
			return "", err
		}
		err := output.Edit(i, func(root yamldoc.Node) []yamldoc.Node {
			if yamldoc.Get(root, steps[0]) != nil {
				root = yamldoc.Set(root, steps, yamldoc.FromJSON([]byte(value)))
			}
			return []yamldoc.Node{root}
		})
		if err != nil {
			return "", err
		}
	}
	var out strings.Builder
	err = output.Join(&out)
	return out.String(), err
}

type editCase struct{ in, path, value, want string }

func edits() map[string]editCase {
	return map[string]editCase{
		"layout is kept": {
			"# head\na:   # one\n    b:   'x'\n\n    l:\n    - 1 # two\n\n# three\nz: >\n  folded\n  text\n",
			"a/l/-",
			`{"k":["v"]}`,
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
		"under a merge key": {
			"x: &m\n  l: [1]\na:\n  <<: *m\n",
			"a/l/-",
			"2",
			"x: &m\n  l: [1]\na:\n  <<: *m\n  l: [1, 2]\n",
		},
		"removing beside a merge key": {"x: &m {l: 1}\na:\n- <<:   *m\n  k: 2\n", "a/0/k", "", "x: &m {l: 1}\na:\n- <<:   *m\n"},
		"removing a merged key": {
			"x: &m\n  l: 1\n  k: 2\na:\n  <<: *m\n",
			"a/l",
			"",
			"x: &m\n  l: 1\n  k: 2\na:\n  k: 2\n",
		},
		"after kept blank lines": {"# h\na:\n  s: |+\n    x\n\n", "a/t", "1", "# h\na:\n  s: |+\n    x\n\n  t: 1\n"},
		"JSON": {
			"{\"x\":1}\n{\n\t\"z\": 1.10,\n\t\"a\": {\"<\": \"on\"}\n}\n", "a/b", "true",
			"{\"x\":1}\n{\n\t\"z\": 1.10,\n\t\"a\": {\n\t\t\"<\": \"on\",\n\t\t\"b\": true\n\t}\n}\n",
		},
		"an alias with a comment": {"a: &l\n  - 1\nx: *l # c\n", "a/-", "2", "a:\n  - 1\n  - 2\nx: &l\n  # c\n  - 1\n"},
		"comments under a null":   {"a: # c\n    # d\nb: 1\n", "a", "[1]", "a: # c\n  - 1\n    # d\nb: 1\n"},
		"JSON among YAML":         {"x: 1\n---\n{\"a\": 1}\n", "a", "2", "x: 1\n---\n{\"a\":2}\n"},
	}
}

func TestEditsChangeOnlyTheirOwnLines(t *testing.T) {
	for name, test := range edits() {
		t.Run(name, func(t *testing.T) {
			got, err := set(test.in, test.path, test.value)
			if diff := cmp.Diff(test.want, got); err != nil || diff != "" {
				t.Errorf("err = %v, (-want +got):\n%s", err, diff)
			}
		})
	}
}

func TestScalarsAreReadAsKubernetesReadsThem(t *testing.T) {
	docs, err := yamldoc.Parse("in", []byte(`[yes, "yes", 0644, 0x10, 1e3, .inf, ~, 2001-01-01, "\e"]`))
	if want := `[true,"yes",420,16,1e3,".inf",null,"2001-01-01","\u001b"]`; err != nil || string(yamldoc.JSON(docs[0].Root)) != want {
		t.Errorf("got %s, %v; want %s", yamldoc.JSON(docs[0].Root), err, want)
	}
}

func TestRefusals(t *testing.T) {
	bomb := []byte("l0: &l0 [x, x]\n")
	for i := 1; i < 40; i++ {
		bomb = fmt.Appendf(bomb, "l%d: &l%[1]d [*l%d, *l%[2]d]\n", i, i-1)
	}
	tests := []struct{ name, in, want string }{
		{"aliases that multiply", string(bomb), "^in:1: .*aliases expand"},
		{"an alias inside its anchor", "a: 1\n---\na: &a [*a]\n", "^in:3: .*nested too deep"},
		{"bad syntax in a later document", "a: 1\n---\nb: 1\nc: d: e\n", "^in:4: invalid YAML"},
		{"a tab", "a:\n\tb: 1\n", "^in:2: .*with a tab"},
		{"a no-break space", "a:\u00a01\nb: 1\n", "no-break space"},
		{"a code fence", "```yaml\na: 1\n```\n", "^in:1: .*code fence"},
		{"Latin-1", "a: 1\n# caf\xe9\n", "^in:2: text is not UTF-8"},
		{"too much", strings.Repeat(" ", yamldoc.MaxSize+1), "^in: input is too large"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, err := yamldoc.Parse("in", []byte(test.in))
			if err == nil || !regexp.MustCompile(test.want).MatchString(err.Error()) {
				t.Errorf("err = %v, want %s", err, test.want)
			}
		})
	}
}

func FuzzEdit(f *testing.F) {
	for _, tc := range edits() {
		f.Add(tc.in)
	}
	f.Fuzz(func(t *testing.T, in string) {
		docs, err := yamldoc.Parse("in", []byte(in))
		if err != nil {
			return
		}
		var want [][]byte
		for _, d := range docs {
			if root := d.Root; root != nil {
				if yamldoc.Get(root, "a") != nil {
					root = yamldoc.Set(root, []string{"a", "new"}, yamldoc.String("v"))
				}
				want = append(want, yamldoc.JSON(root))
				if !json.Valid(want[len(want)-1]) {
					t.Fatalf("invalid JSON %s", want[len(want)-1])
				}
			}
		}
		out, err := set(in, "a/new", `"v"`)
		if err != nil {
			return // to refuse is allowed; to write something else is not
		}
		docs, err = yamldoc.Parse("out", []byte(out))
		if err != nil {
			t.Fatalf("%v in\n%s", err, out)
		}
		var got [][]byte
		for _, d := range docs {
			if d.Root != nil {
				got = append(got, yamldoc.JSON(d.Root))
			}
		}
		if !bytes.Equal(bytes.Join(got, nil), bytes.Join(want, nil)) {
			t.Fatalf("got %s, want %s from\n%s", got, want, out)
		}
	})
}

func TestALongListIsEditedItemByItem(t *testing.T) {
	const count = 30_000
	for name, tc := range map[string]struct{ head, item, edited, gap, tail string }{
		"YAML":          {"# c\nitems:\n", "- a: 1 # one\n  b: |\n    - x\n", "- a: 2 # one\n  b: |\n    - x\n", "\n", "kind: List\n"},
		"indented YAML": {"kind: PodList\nitems:\n", "  - {a: 1}\n", "  - {a: 2}\n", "", "---\nz: 1\n"},
		"JSON":          {"{\n \"items\": [\n  ", "{\n   \"a\": 1\n  }", "{\n   \"a\": 2\n  }", ",\n  ", "\n ],\n \"kind\": \"List\"\n}\n"},
	} {
		t.Run(name, func(t *testing.T) {
			list := func(item string) string { return tc.head + strings.Repeat(item+tc.gap, count-1) + item + tc.tail }
			got, err := set(list(tc.item), "a", "2")
			if err != nil || got != list(tc.edited) {
				t.Errorf("err = %v, got %.200q", err, got)
			}
		})
	}
}

func TestEncodeKeepsTheValueOfALargeTree(t *testing.T) {
	entries := strings.Repeat("    - {k: [1, yes]} # c\n    - - |\n        x\n\n        y\n", 3000)
	docs, err := yamldoc.Parse(
		"in",
		[]byte("# head\na: # c\n  b:\n"+entries+"  c:\n  - d:\n"+entries+"e: ["+strings.Repeat("1, ", 9000)+"2]\n"),
	)
	if err != nil {
		t.Fatal(err)
	}
	text, err := yamldoc.Encode(docs[0].Root)
	if err != nil {
		t.Fatal(err)
	}
	back, err := yamldoc.Parse("out", text)
	if err != nil || !bytes.Equal(yamldoc.JSON(back[0].Root), yamldoc.JSON(docs[0].Root)) {
		t.Errorf("err = %v, got %.300s", err, text)
	}
	if got := bytes.Count(text, []byte("# c")); got != 6001 {
		t.Errorf("%d comments are left", got)
	}
}
