package finder

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/trustbundle/installer/internal/store/clientconfig"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust/kinds"
)

// A Choice is a CA that a client has been told of in its own way.
type Choice struct {
	Client clientconfig.Client
	// Source is the configuration file, the variable with a "$" before its name, or "the command".
	Source string
	// Name is the file that the setting names, and Path is that file resolved. Both are "" for a
	// setting that is no path, such as conda's "false".
	Name, Path string
	// IsSystemsBundle is set for the distribution's own bundle, which is no choice of a CA.
	IsSystemsBundle bool
	// Password is that of Java's store.
	Password string
}

const theCommand = "the command"

// findChosenByClients takes each general set of roots that a client has been told of.
func (s *search) findChosenByClients() {
	s.found.Choices = s.Choices()
	for _, choice := range s.found.Choices {
		if choice.Name == "" {
			continue
		}
		store := s.fileAt(choice.Name)
		if choice.Client == clientconfig.Java {
			store.Kind, store.Format = kinds.Java, kinds.Keystore{Password: choice.Password}
		}
		s.considerNamed(store)
	}
}

// Choices returns what the clients' configuration, Java's options and the command say about CAs.
func (f *Finder) Choices() (choices []Choice) {
	const most = 100
	home := f.home()
	for _, client := range clientconfig.Clients() {
		reader := configReader{Finder: f, client: client, home: home, isRead: map[string]bool{}}
		for _, pattern := range client.Files(f.placesOf(client, home)) {
			for _, file := range f.files.Glob(f.container.Absolute(pattern)) {
				reader.read(file)
			}
		}
		choices = append(choices, reader.choices[:min(len(reader.choices), most)]...)
	}
	return slices.Concat(choices, f.choicesInWords(), f.javasChoices())
}

func (f *Finder) placesOf(client clientconfig.Client, home string) clientconfig.Places {
	prefixes := f.prefixesOf(string(client))
	switch client {
	case clientconfig.Npm:
		prefixes = f.prefixesOf("node")
	case clientconfig.Git:
		if len(prefixes) > 0 {
			prefixes = prefixes[1:2] // That is where the first git on PATH was built for.
		}
	}
	return clientconfig.Places{Environ: f.container.Environ, Home: home, WorkingDir: f.container.Absolute("."), Prefixes: prefixes}
}

// home returns the user's directory, as a container runtime would set HOME.
func (f *Finder) home() string {
	const uidField, homeField = 2, 5
	if dirs := f.container.Environ.Dirs("HOME"); len(dirs) > 0 {
		return dirs[0]
	}
	for line := range strings.Lines(string(f.readSmall("/etc/passwd"))) {
		if fields := strings.Split(line, ":"); len(fields) > homeField && fields[uidField] == strconv.Itoa(f.container.UID) {
			return path.Join("/", fields[homeField])
		}
	}
	if f.container.UID == 0 {
		return "/root"
	}
	return "/"
}

// readSmall returns a configuration file, or nil if it cannot be read or is too large to be one.
func (f *Finder) readSmall(name string) []byte {
	const largest = 1 << 20
	if _, info, err := f.files.Stat(name); err != nil || info.Size() > largest {
		return nil
	}
	text, _ := f.files.Read(name) // The client cannot read it either.
	return text
}

// A configReader gathers the choices in one client's files.
type configReader struct {
	*Finder
	client  clientconfig.Client
	home    string
	isRead  map[string]bool
	choices []Choice
}

func (r *configReader) read(file string) {
	const mostFiles = 30
	resolved := r.resolved(file)
	if r.isRead[resolved] || len(r.isRead) >= mostFiles {
		return
	}
	r.isRead[resolved] = true
	text := r.readSmall(file)
	settings := r.client.Parse(text)
	if clientconfig.IsOurGitConfig(text) {
		settings.CAs = nil
	}
	for _, value := range settings.CAs[:min(len(settings.CAs), mostFiles)] {
		r.choices = append(r.choices, r.choiceOf(r.client, file, r.expanded(value)))
	}
	for _, included := range settings.Includes[:min(len(settings.Includes), mostFiles)] {
		if included = r.expanded(included); !path.IsAbs(included) {
			included = path.Join(path.Dir(file), included)
		}
		r.read(included)
	}
}

func (r *configReader) expanded(value string) string {
	if rest, isInHome := strings.CutPrefix(value, "~/"); isInHome {
		return path.Join(r.home, rest)
	}
	return value
}

func (f *Finder) choiceOf(client clientconfig.Client, source, value string) Choice {
	choice := Choice{Client: client, Source: source}
	name := f.container.Absolute(value)
	if isWord := !strings.Contains(value, "/") && !f.files.Exists(name); !isWord {
		choice.Name, choice.Path = name, f.resolved(name)
		choice.IsSystemsBundle = f.isSystemsBundle(choice.Path)
	}
	return choice
}

// commandWords splits each argument of the command, since one may be a script for a shell.
func (f *Finder) commandWords() (words []string) {
	for _, argument := range f.container.Command {
		words = append(words, clientenv.JavaWords(argument)...)
	}
	return words
}

// choicesInWords returns the choices for pip and conda that are in no file.
func (f *Finder) choicesInWords() (choices []Choice) {
	words := f.commandWords()
	for _, value := range clientconfig.PipsCAsIn(words) {
		choices = append(choices, f.choiceOf(clientconfig.Pip, theCommand, value))
	}
	for _, setting := range []struct {
		client   clientconfig.Client
		variable string
	}{{clientconfig.Pip, "PIP_CERT"}, {clientconfig.Conda, "CONDA_SSL_VERIFY"}} {
		if value := clientenv.Environ(words).Get(setting.variable); !clientconfig.IsCondasDefault(value) {
			choices = append(choices, f.choiceOf(setting.client, theCommand, value))
		}
	}
	return choices
}

// javasChoices returns Java's trust store in each variable that names one, and in the command.
func (f *Finder) javasChoices() (choices []Choice) {
	add := func(source string, properties map[string]string) {
		if store := properties[""]; store != "" && store != "NONE" {
			store = f.container.Environ.Expand(store) // A start script may hand it to a shell.
			choice := f.choiceOf(clientconfig.Java, source, store)
			if choice.Name == "" { // To Java, any word is the name of a file.
				choice = f.choiceOf(clientconfig.Java, source, f.container.Absolute(store))
			}
			choice.Password = cmp.Or(properties["Password"], f.javaProperties().Password)
			choices = append(choices, choice)
		}
	}
	for _, entry := range f.container.Environ {
		name, value, _ := strings.Cut(entry, "=")
		if slices.Contains(clientenv.JavaVariables(), name) || strings.Contains(value, clientenv.JavaProperty) {
			add("$"+name, f.propertiesIn(clientenv.JavaWords(value)))
		}
	}
	if words := f.commandWords(); slices.ContainsFunc(words, func(word string) bool { return path.Base(word) == "java" }) {
		add(theCommand, f.propertiesIn(words))
	} else {
		add(theCommand, clientenv.JavaPropertiesIn(words))
	}
	return choices
}

// propertiesIn returns the properties of Java's trust store among some options, and in the
// files of options that those name with an "@".
func (f *Finder) propertiesIn(words []string) map[string]string {
	var all []string
	for _, word := range words {
		if name, isFile := strings.CutPrefix(word, "@"); isFile {
			all = append(all, clientenv.JavaWords(string(f.readSmall(f.container.Absolute(name))))...)
		} else {
			all = append(all, word)
		}
	}
	return clientenv.JavaPropertiesIn(all)
}

// JavaOptions are what the variables that every JVM reads say about its trust store.
type JavaOptions struct {
	// Variable is the one of highest rank that names a store, or "".
	Variable string
	// Store is as that variable has it. The other fields may be from any of the variables.
	Store, Password, Type, Provider string
}

func (f *Finder) javaProperties() (options JavaOptions) {
	for _, variable := range clientenv.JavaVariables() {
		properties := f.propertiesIn(clientenv.JavaWords(f.container.Environ.Get(variable)))
		if options.Store == "" && properties[""] != "" {
			options.Variable, options.Store = variable, properties[""]
		}
		options.Password = cmp.Or(options.Password, properties["Password"])
		options.Type = cmp.Or(options.Type, properties["Type"])
		options.Provider = cmp.Or(options.Provider, properties["Provider"])
	}
	return options
}
