package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/kube/yamldoc"
)

// celString returns a literal that CEL reads as s, whatever is in it.
func celString(s string) string {
	quoted := strconv.Quote(s)
	if strings.Contains(s, `"`) && !strings.Contains(s, "'") && strconv.CanBackquote(s) {
		return "r'" + s + "'" // JSON is easier to read without escapes
	}
	return quoted
}

func celList(items []string) string {
	literals := make([]string, len(items))
	for i, item := range items {
		literals[i] = celString(item)
	}
	return "[" + strings.Join(literals, ", ") + "]"
}

// celListIn returns an expression for the first items of an annotation with commas between
// them. It has no loop, which would take minutes over a long annotation.
func celListIn(annotation string, most int) string {
	return fmt.Sprintf(`string(variables.annotations[?%s].orValue("")).findAll(r'[^,\s]([^,]*[^,\s])?', %d)`, celString(annotation), most)
}

// celValue returns the JSON of v as a CEL literal, with expressions in the place
// of some values. The key for one is its field's name, or else the quoted string itself.
func celValue[T any](v T, fields map[string]string) string {
	data, _ := json.Marshal(v) // Pod types always encode
	return literal(yamldoc.FromJSON(data), fields)
}

func literal(n yamldoc.Node, fields map[string]string) string {
	var items []string
	switch {
	case yamldoc.IsString(n):
		text := celString(yamldoc.Text(n))
		return cmp.Or(fields[text], text)
	case yamldoc.IsSequence(n):
		for _, item := range yamldoc.Items(n) {
			items = append(items, literal(item, fields))
		}
		return enclose("[", items, "]")
	case yamldoc.IsMapping(n):
		for _, p := range yamldoc.Pairs(n) {
			key := yamldoc.Text(p.Key)
			value, isExpression := fields[key]
			if !isExpression {
				value = literal(p.Value, fields)
			}
			// Kubernetes wants all the values of a map to have one type.
			items = append(items, celString(key)+": dyn("+value+")")
		}
		return enclose("{", items, "}")
	}
	return string(yamldoc.JSON(n))
}

func enclose(start string, items []string, end string) string {
	const width = 100
	if line := strings.Join(items, ", "); len(line) <= width && !strings.Contains(line, "\n") {
		return start + line + end
	}
	return start + "\n  " + indent(2, strings.Join(items, ",\n")) + "\n" + end
}

// indent puts n spaces before each line of s but the first.
func indent(n int, s string) string { return strings.ReplaceAll(s, "\n", "\n"+strings.Repeat(" ", n)) }

// pointer returns a key as a step of a JSON Pointer.
func pointer(key string) string { return strings.ReplaceAll(key, "/", "~1") }
