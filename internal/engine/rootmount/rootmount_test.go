//go:build linux

package rootmount_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"

	"github.com/trustbundle/installer/internal/engine/rootmount"
)

func TestOnlyOneContainersOwnRootIsWritten(t *testing.T) {
	disk := mountinfo.Info{Mountpoint: "/", Root: "/", FSType: "ext4", Options: "rw"}
	at := func(fileSystem, root, options string) mountinfo.Info {
		return mountinfo.Info{Mountpoint: "/c/rootfs", Root: root, FSType: fileSystem, Options: options}
	}
	tests := map[string]struct {
		dir    string
		mounts []mountinfo.Info
		want   error
	}{
		"an overlay":                      {"/c/rootfs", []mountinfo.Info{at("overlay", "/", "rw")}, nil},
		"an overlay in user space":        {"/c/rootfs", []mountinfo.Info{at("fuse.fuse-overlayfs", "/", "rw")}, nil},
		"a snapshot that is bound":        {"/c/rootfs", []mountinfo.Info{at("ext4", "/var/lib/containerd/native/snapshots/7", "rw")}, nil},
		"a whole copy of the image":       {"/var/lib/docker/vfs/dir/" + strings.Repeat("a", 64), nil, nil},
		"a plain directory":               {"/srv/rootfs", nil, rootmount.ErrShared},
		"a plain directory that is bound": {"/c/rootfs", []mountinfo.Info{at("ext4", "/srv/rootfs", "rw")}, rootmount.ErrShared},
		"a directory in an overlay":       {"/c/rootfs/srv", []mountinfo.Info{at("overlay", "/", "rw")}, rootmount.ErrShared},
		"a part of an overlay, bound":     {"/c/rootfs", []mountinfo.Info{at("overlay", "/srv", "rw")}, rootmount.ErrShared},
		"a mount over an overlay":         {"/c/rootfs", []mountinfo.Info{at("overlay", "/", "rw"), at("ext4", "/srv", "rw")}, rootmount.ErrShared},
		"a name that only starts alike":   {"/c/rootfs2", []mountinfo.Info{at("overlay", "/", "rw")}, rootmount.ErrShared},
		"a read-only overlay":             {"/c/rootfs", []mountinfo.Info{at("overlay", "/", "ro,relatime")}, rootmount.ErrReadOnly},
	}
	for name, test := range tests {
		mounts := []*mountinfo.Info{&disk}
		for _, mount := range test.mounts {
			mounts = append(mounts, &mount)
		}
		if _, err := rootmount.Judge(test.dir, mounts); !errors.Is(err, test.want) {
			t.Errorf("%s gives %v, want %v", name, err, test.want)
		}
	}
	if _, err := rootmount.Inspect("/"); !errors.Is(err, rootmount.ErrShared) {
		t.Errorf("this machine's root gives %v", err)
	}
}

func TestOnlyAnImagesLayersAreTakenForFixed(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"/1/diff", "/2/fs", "/mine"} {
		if err := os.MkdirAll(dir+name, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for options, want := range map[string][]string{
		"lowerdir=$/1/diff:$/2/fs":             {dir + "/1/diff", dir + "/2/fs"},
		"lowerdir+=$/1/diff,lowerdir+=$/2/fs":  {dir + "/1/diff", dir + "/2/fs"},
		"lowerdir=$/1/diff:$/mine":             nil,
		"lowerdir=l/ABC,upperdir=$/has-gone/x": nil,
	} {
		mount := mountinfo.Info{Mountpoint: dir, Root: "/", FSType: "overlay", VFSOptions: strings.ReplaceAll(options, "$", dir)}
		if root, err := rootmount.Judge(dir, []*mountinfo.Info{&mount}); err != nil || !slices.Equal(root.Layers, want) || root.Upper != "" {
			t.Errorf("%s gives %+v and %v", options, root, err)
		}
	}
}
