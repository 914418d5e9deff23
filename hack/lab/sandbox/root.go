//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// enterRoot makes root the whole file system. Of the host's, only the shared files stay, read-only.
func enterRoot(root string, shared []string) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("cannot mount in a user namespace: %w; see docs/lab.md", err)
	}
	// Only a mount point can become the root.
	if err := unix.Mount(root, root, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mounting %s: %w", root, err)
	}
	for _, path := range append(shared, os.DevNull) {
		if err := share(path, filepath.Join(root, path)); err != nil {
			return fmt.Errorf("sharing %s: %w", path, err)
		}
	}
	if err := os.Chdir(root); err != nil {
		return err
	}
	// This stacks the old root on the new one, from where it is then taken off.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("making %s the root: %w", root, err)
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/"))
}

func share(source, target string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	mountPoint, err := os.OpenFile(target, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(mountPoint.Close(), unix.Mount(source, target, "", unix.MS_BIND, "")); err != nil {
		return err
	}
	return unix.MountSetattr(unix.AT_FDCWD, target, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}
