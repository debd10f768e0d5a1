package installcmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/message/hint"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/trustbundle"
)

// An envFormat is a way to write variables, and a [pflag.Value].
type envFormat string

const (
	formatShell  envFormat = "sh"
	formatDotenv envFormat = "dotenv"
)

func (f *envFormat) Set(s string) error {
	if *f = envFormat(s); *f != formatShell && *f != formatDotenv {
		return errors.New("want sh or dotenv")
	}
	return nil
}

func (f *envFormat) String() string { return "" }
func (f *envFormat) Type() string   { return "format" }

// printVariables prints those that a command after "--" would be given.
func printVariables(cfg *config, env Env, ui terminal, report trustbundle.Report) int {
	environ, warnings, err := environFor(cfg, report, env.Environ)
	ui.warnings(append(warnings, report.Warnings...))
	if err != nil {
		return ui.exit(err)
	}
	var text strings.Builder
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		// One that is right already is printed too, so that a second run prints the same.
		isOurs := clientenv.Variables().Has(name) && cfg.addTo == "" && leadsInto(value, report.Output)
		if slices.Contains(env.Environ, entry) && !isOurs {
			continue
		}
		assignment, err := cfg.printEnv.assignment(name, value)
		if err != nil {
			return ui.exit(err)
		}
		text.WriteString(assignment)
	}
	return ui.print(text.String())
}

func leadsInto(value, output string) bool {
	absolute, err := input.Abs(output)
	return err == nil && strings.Contains(value, absolute)
}

func (f envFormat) assignment(name, value string) (string, error) {
	if f == formatShell {
		return "export " + name + "='" + strings.ReplaceAll(value, "'", `'\''`) + "'\n", nil
	}
	if name == clientenv.JavaOptions && !strings.ContainsAny(value, `"'`) {
		value = strings.Join(clientenv.JavaWords(value), " ") // A line break between options means a space.
	}
	// Some readers of such files know no quotes, so a value has them only if it needs them.
	// Those that know single quotes agree on no way to put one, or a line break, inside.
	isPlain := !strings.ContainsFunc(value, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-+=:@,", r)
	})
	switch {
	case isPlain:
		return name + "=" + value + "\n", nil
	case strings.ContainsAny(value, "'\r\n"), strings.HasSuffix(value, `\`):
		err := fmt.Errorf("the value of %s has a quote or a line break, which no dotenv file holds safely", name)
		return "", hint.With(err, "choose another path, or use --print-env sh")
	}
	return name + "='" + value + "'\n", nil
}
