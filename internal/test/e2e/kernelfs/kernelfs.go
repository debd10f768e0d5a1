// Package kernelfs gives a sandbox the file systems that the kernel provides.
package kernelfs

import _ "embed"

// Script defines the shell function mount_kernel_files, which mounts the cgroups in $CONTROLLERS too.
//
//go:embed mount.sh
var Script string
