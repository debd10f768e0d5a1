package imagetrust

// This file plans the variables for a shell, where no store of the machine's changes. The files
// that they name lie beside our output.

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	"github.com/trustbundle/installer/internal/cert/distrust"
	"github.com/trustbundle/installer/internal/files/atomicfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/apply"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/plan"
	"github.com/trustbundle/installer/internal/store/imagetrust/rootfs"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
	"github.com/trustbundle/installer/internal/store/truststore"
)

// A Shell is this process's own container, and an output of ours that its clients are to read.
type Shell struct {
	Container finder.Container
	Variables variables.Selection
	// Output is absolute. It is a whole store if IsStore is set, and else a bundle.
	Output  string
	IsStore bool
	Trust   plan.Trust
	// LeftOut are the certificates that the output lacks on purpose.
	LeftOut distrust.List
	// HasSystemsRoots is set if the output is made from the system's own bundle. Clients then also
	// keep what the system's directory has beside that bundle.
	HasSystemsRoots bool
}

// A ShellPlan is what a shell's variables are to become.
type ShellPlan struct {
	variables.Plan
	// Choices are the CAs that clients have been told of in their own ways.
	Choices []finder.Choice
	dir     string
}

// Plan reads what the shell's clients read now, and changes nothing.
func (s Shell) Plan() (ShellPlan, error) {
	files, err := rootfs.Open(s.Container.Root, rootfs.Options{})
	if err != nil {
		return ShellPlan{}, err
	}
	defer files.Close()
	place := s.place()
	job := apply.Job{Files: files, Container: s.Container, Search: finder.Options{Distrust: s.LeftOut}, Variables: s.Variables}
	job.KeepsSystemsDir = s.IsStore && s.HasSystemsRoots
	job.Found.Choices = job.Finder().Choices()

	// A variable may name the output by another path, such as that of a second mount.
	hasCAs := map[string]bool{}
	for _, part := range []string{place.Bundle, place.HashDir} {
		if resolved, exists := files.Find(part); part != "" && exists {
			hasCAs[resolved] = true
		}
	}
	planned := variables.Make(job.VariablesRequest(variables.Shell, s.Trust, hasCAs, place))
	return ShellPlan{Plan: planned, Choices: job.Found.Choices, dir: place.Dir}, files.ReadFault()
}

func (s Shell) place() variables.Place {
	place := variables.Place{Bundle: s.Output}
	parent := path.Join(path.Dir(s.Output), truststore.ShellFilesDir)
	if s.IsStore {
		parent = path.Join(s.Output, truststore.ShellFilesDir)
		place = variables.Place{
			Bundle: path.Join(s.Output, truststore.Bundle), PrivateBundle: path.Join(s.Output, truststore.TrustBundle),
			HashDir: s.Output, JavaStore: path.Join(s.Output, truststore.JavaStore),
		}
	}
	place.Dir = path.Join(parent, s.nameIn(parent))
	place.DirInImage = place.Dir
	return place
}

// nameIn returns the name for this shell's files. Shells with other variables, and other users,
// may share one output, so the name is made from those. A shell that has its files keeps them.
func (s Shell) nameIn(parent string) string {
	const length = 12
	identity := sha256.New()
	identity.Write(fmt.Appendf(nil, "%d %q", s.Container.UID, path.Base(s.Output)))
	for _, name := range append(s.Variables.Table(variables.Shell).Names(), "_JAVA_OPTIONS", "JAVA_HOME", "PATH") {
		value := s.Container.Environ.Get(name)
		if _, rest, namesOurFile := strings.Cut(value, parent+"/"); namesOurFile && len(rest) > length && rest[length] == '/' {
			return rest[:length]
		}
		identity.Write(fmt.Appendf(nil, " %q", value))
	}
	return fmt.Sprintf("%x", identity.Sum(nil))[:length]
}

// Write writes the files that the variables name. They change as one.
func (p ShellPlan) Write(ctx context.Context) error {
	if len(p.Files) == 0 {
		return nil
	}
	if err := atomicfs.MakeSharedDir(path.Dir(p.dir)); err != nil {
		return err
	}
	tree := atomicfs.Tree{ID: fmt.Sprintf("%x", variables.Digest(p.Files)[:12]), Owns: variables.IsFileName}
	for _, f := range p.Files {
		tree.Files = append(tree.Files, f.InTree())
	}
	_, err := atomicfs.WriteTree(ctx, p.dir, tree)
	return err
}
