package trustbundle

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/trustbundle/installer/internal/cert/distrust"
	"github.com/trustbundle/installer/internal/files/input"
	"github.com/trustbundle/installer/internal/store/clientenv"
	"github.com/trustbundle/installer/internal/store/imagetrust"
	"github.com/trustbundle/installer/internal/store/imagetrust/finder"
	"github.com/trustbundle/installer/internal/store/imagetrust/overlay"
	"github.com/trustbundle/installer/internal/store/imagetrust/variables"
)

// isBuild reports whether nothing but the image's own stores will lead its programs to the CAs.
func (o *Options) isBuild() bool { return o.AddTo != "" && o.Overlay.Dir == "" && o.FallbackDir == "" }

// container describes the one at a root. This process's working directory and user are those of
// the container only if the process runs inside it.
func (o *Options) container(root string) finder.Container {
	c := finder.Container{
		Root: root, Environ: o.Environ, Command: o.Command,
		Mounts: slices.Concat(o.Overlay.Mounted, o.Overlay.MountedFiles, o.Overlay.StorePaths), MountsAt: o.Overlay.MountsAt,
	}
	if o.isBuild() {
		c.Environ = imagetrust.WithoutEngine(c.Environ)
	}
	if imagetrust.IsOwnRoot(root) {
		c.WorkingDir, _ = input.Abs(".") // Without one, paths are taken from the root.
		c.UID = os.Geteuid()
	}
	return c
}

func (o *Options) variables() variables.Selection {
	return variables.Selection{With: slices.Concat(o.WithEnv, o.Overlay.WithEnv), Without: slices.Concat(o.WithoutEnv, o.Overlay.WithoutEnv)}
}

func (o *Options) imageOptions(distrusted distrust.List) imagetrust.Options {
	return imagetrust.Options{
		Container:   o.container(input.Clean(o.AddTo)),
		Search:      finder.Options{WithDirs: o.WithDirs, WithoutDirs: o.WithoutDirs, Distrust: distrusted},
		Variables:   o.variables(),
		FallbackDir: o.FallbackDir,
		Overlay: overlay.Options{
			Dir: input.Clean(o.Overlay.Dir), Slots: o.Overlay.Slots, IsKept: o.Overlay.InUse,
			MountedFiles: o.Overlay.MountedFiles, StorePaths: o.Overlay.StorePaths,
		},
	}
}

// MaxSlots is the most that [Overlay.Slots] can be.
const MaxSlots = 64

func (o *Options) validateImage() error {
	lists := slices.Concat(o.Overlay.Mounted, o.Overlay.MountedFiles, o.Overlay.StorePaths, o.Overlay.WithEnv, o.Overlay.WithoutEnv)
	switch {
	case o.AddTo == "" && (o.Undo || o.Overlay.Dir != "" || len(o.WithDirs)+len(o.WithoutDirs) > 0):
		return errors.New("an overlay, an undo and a choice of directories each need a file system to add to")
	case o.AddTo != "" && (o.OutputBundle != "" || o.OutputDir != ""):
		return errors.New("both a file system to add to and an output were given")
	case o.Undo && o.Overlay.Dir != "":
		return errors.New("an overlay has nothing to undo")
	case o.Overlay.Dir == "" && (len(lists) > 0 || o.Overlay.Slots != 0):
		return errors.New("the overlay's directory is empty")
	case o.Overlay.Slots < 0 || o.Overlay.Slots > MaxSlots:
		return fmt.Errorf("an overlay has at most %d slots", MaxSlots)
	}
	for _, dir := range slices.Concat(o.WithDirs, o.WithoutDirs) {
		if err := clientenv.CheckDir(dir); err != nil {
			return err
		}
	}
	for _, name := range o.variables().With {
		if err := clientenv.CheckPointable(name); err != nil {
			return err
		}
	}
	return nil
}
