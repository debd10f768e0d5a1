package installcmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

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
func printVariables(cfg *config, ui terminal, report trustbundle.Report) int {
	ui.warnings(report.Warnings)
	var text strings.Builder
	for _, v := range report.Variables {
		if v.Value == "" {
			continue
		}
		assignment, err := cfg.printEnv.assignment(v.Name, v.Value)
		if err != nil {
			return ui.exit(err)
		}
		text.WriteString(assignment)
	}
	return ui.print(text.String())
}

func (f envFormat) assignment(name, value string) (string, error) {
	if f == formatShell {
		return "export " + name + "='" + strings.ReplaceAll(value, "'", `'\''`) + "'\n", nil
	}
	if slices.Contains(clientenv.JavaVariables(), name) && !strings.ContainsAny(value, `"'`) {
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
