// Package oci reads what an engine asks of an OCI runtime: the arguments, and the files with a
// container's settings. An edit of such a file keeps each field that this package does not know.
package oci

import (
	"slices"
	"strings"
)

// A Command is a runtime's subcommand.
type Command string

// The commands that a wrapper acts on.
const (
	Create  Command = "create"
	Run     Command = "run"
	Restore Command = "restore"
	Exec    Command = "exec"
	Pause   Command = "pause"
	Resume  Command = "resume"
	Delete  Command = "delete"
)

// A Call is one command line of runc or crun.
type Call struct {
	Command Command
	// ID is the container's, and is unique among those with the same StateDir.
	ID, StateDir string
	// Bundle is the directory with the container's spec.
	Bundle string
	// ProcessFile has the settings of what [Exec] starts.
	ProcessFile string
	// Detaches is set if the runtime returns while the container still runs.
	Detaches bool
}

// ParseCall reads a runtime's arguments. A call that only asks for help has no command.
func ParseCall(args []string) Call {
	call := Call{Bundle: "."}
	for len(args) > 0 && !call.isComplete() {
		arg := args[0]
		args = args[1:]
		if !strings.HasPrefix(arg, "-") {
			call.takeWord(arg)
			continue
		}
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if name == "h" || name == "help" {
			return Call{}
		}
		if !hasValue && call.Command.flagTakesValue(name) && len(args) > 0 {
			value, args = args[0], args[1:]
		}
		call.takeFlag(name, value)
	}
	call.Detaches = call.Detaches || call.Command == Create
	return call
}

// isComplete is true once the arguments that are left belong to the new process.
func (c *Call) isComplete() bool { return c.Command == Exec && c.ID != "" }

func (c *Call) takeWord(word string) {
	if c.Command == "" {
		c.Command = Command(word)
	} else {
		c.ID = word
	}
}

func (c *Call) takeFlag(name, value string) {
	switch {
	case c.Command == "" && name == "root":
		c.StateDir = value
	case name == "bundle", name == "b":
		c.Bundle = value
	case c.Command == Exec && (name == "process" || name == "p"):
		c.ProcessFile = value
	case name == "detach", name == "d":
		c.Detaches = value != "false"
	}
}

// flagTakesValue knows the flags of runc and of crun. With no command, those are the global ones.
func (c Command) flagTakesValue(name string) bool {
	ofEachStart := []string{"console-socket", "pid-file", "pidfd-socket", "preserve-fds"}
	var own []string
	switch c {
	case "":
		return slices.Contains([]string{"root", "log", "log-format", "log-level", "criu", "rootless", "cgroup-manager"}, name)
	case Create, Run:
		own = []string{"bundle", "b", "config", "f"}
	case Restore:
		own = []string{"bundle", "b", "image-path", "work-path", "manage-cgroups-mode", "empty-ns", "lsm-profile", "lsm-mount-context"}
	case Exec:
		own = []string{"process", "p", "cwd", "env", "e", "user", "u", "additional-gids", "g", "process-label", "apparmor", "cap", "c", "cgroup"}
	}
	return slices.Contains(ofEachStart, name) || slices.Contains(own, name)
}
