//go:build linux

// Package worker does the work on one container's root in a child process. That process has the
// container's root as its own, has limits on time and memory, and has none of the container's
// variables. It runs no program.
package worker

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/trustbundle/installer/internal/engine/records"
	"github.com/trustbundle/installer/internal/engine/rootmount"
	"github.com/trustbundle/installer/internal/engine/setup"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/temporary"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
)

// Name is what the child is called, and tells it to run [Main].
const Name = "trustbundle-engine-worker"

// An Action is what is to be done with a root.
type Action int

// The actions. Each starts by taking out what the record's journal lists.
const (
	Add Action = iota
	// Suspend is for a container that will go on, and Undo for one that has ended.
	Suspend
	Undo
)

// timeLimit is longer for an undo, which reads all that the container wrote.
func (a Action) timeLimit() time.Duration {
	if a == Add {
		return time.Minute
	}
	return 15 * time.Minute
}

// A Job is all that the child is told.
type Job struct {
	Action Action
	Root   rootmount.Root
	Store  records.Store
	// Record is the path of the container's.
	Record string

	// The rest is for an add.
	Settings  setup.Settings
	Container finder.Container
	Owner     temporary.Owner
	IsStep    bool
}

// A Result is what the child answers.
type Result struct {
	Variables variables.Changes
	// Unreached words each store in use that lacks the CAs.
	Unreached []string
	Failure   string
}

// Run has a child do a job, and waits for it. The calling goroutine must be locked to its thread.
func Run(ctx context.Context, job Job) (result Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, job.Action.timeLimit())
	defer cancel()
	var input, output, complaints bytes.Buffer
	if err := gob.NewEncoder(&input).Encode(job); err != nil {
		return Result{}, err
	}
	child := exec.CommandContext(ctx, "/proc/self/exe")
	child.Args, child.Env, child.Dir = []string{Name}, []string{}, "/"
	child.Stdin, child.Stdout, child.Stderr = &input, &output, &complaints
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}

	switch err := child.Run(); {
	case ctx.Err() != nil:
		return Result{}, fmt.Errorf("the work on its root took more than %s", job.Action.timeLimit())
	case err != nil:
		firstLine, _, _ := strings.Cut(complaints.String(), "\n")
		return Result{}, fmt.Errorf("the work on its root ended early: %w %s", err, firstLine)
	}
	if err := gob.NewDecoder(&output).Decode(&result); err != nil {
		return Result{}, err
	}
	if result.Failure != "" {
		return Result{}, errors.New(result.Failure)
	}
	return result, nil
}
