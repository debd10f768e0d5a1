package clientconfig

import (
	"path"
	"slices"
	"strings"
)

// Settings are what one configuration file says about CAs.
type Settings struct {
	// CAs are the values of the setting that names a CA. For conda one may be a word such as "false".
	CAs []string
	// Includes are the other files that git reads from here.
	Includes []string
}

// Parse reads the text of one of the client's files. It passes over what it does not understand.
func (c Client) Parse(text []byte) (s Settings) {
	section := ""
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		line = strings.TrimSpace(line)
		if header, isHeader := strings.CutPrefix(line, "["); isHeader {
			section, line, _ = strings.Cut(strings.ToLower(header), "]")
			line = strings.TrimSpace(header[len(header)-min(len(line), len(header)):])
		}
		key, value := cutSetting(line)
		switch {
		case value == "":
		case c == Git && key == "path" && strings.HasPrefix(section, "include"):
			s.Includes = append(s.Includes, value)
		case c.namesCA(section, key, value):
			s.CAs = append(s.CAs, value)
		}
	}
	return s
}

func (c Client) namesCA(section, key, value string) bool {
	switch c {
	case Git:
		return key == "sslcainfo" && strings.HasPrefix(section, "http")
	case Pip:
		return key == "cert"
	case Npm:
		return key == "cafile"
	case Conda:
		return (key == "ssl_verify" || key == "verify_ssl") && !IsCondasDefault(value)
	case Curl:
		return key == "cacert" || key == "--cacert"
	}
	return false
}

// IsCondasDefault reports whether a value of ssl_verify leaves the choice of roots to conda.
func IsCondasDefault(value string) bool {
	return slices.Contains([]string{"", "true", "yes", "on", "y", "1", "truststore"}, strings.ToLower(value))
}

// cutSetting splits a line at the first "=", ":" or space. The key is in lower case.
func cutSetting(line string) (key, value string) {
	const separators = "=: \t"
	end := strings.IndexAny(line, separators)
	if end < 0 {
		return "", ""
	}
	return strings.ToLower(line[:end]), unquoted(strings.TrimLeft(line[end:], separators))
}

// unquoted returns a value without its quotes, and without a comment after it.
func unquoted(value string) string {
	if value == "" || value[0] != '"' && value[0] != '\'' {
		value, _, _ = strings.Cut(value, " #")
		value, _, _ = strings.Cut(value, " ;")
		return strings.TrimSpace(value)
	}
	var plain []byte
	for i := 1; i < len(value) && value[i] != value[0]; i++ {
		if isEscape := value[0] == '"' && value[i] == '\\' && i+1 < len(value); isEscape {
			i++
		}
		plain = append(plain, value[i])
	}
	return string(plain)
}

// PipsCAsIn returns the values of pip's option for a CA among the words of a command.
func PipsCAsIn(words []string) (files []string) {
	const option = "--cert"
	isPips := false
	for i, word := range words {
		program := path.Base(word)
		switch value, hasValue := strings.CutPrefix(word, option+"="); {
		case strings.TrimRight(program, "0123456789.") == "pip", program == "-mpip":
			isPips = true
		case program == "curl": // Its option of that name is for the client's own certificate.
			isPips = false
		case isPips && hasValue:
			files = append(files, value)
		case isPips && word == option && i+1 < len(words):
			files = append(files, words[i+1])
		}
	}
	return files
}
