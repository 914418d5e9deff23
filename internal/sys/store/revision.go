package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kops/util/pkg/vfs"
	"sigs.k8s.io/yaml"

	"github.com/kops-karpenter/kops-karpenter/addons"
)

const (
	revisionsDir = "revisions"
	// historyFile has the order of the revisions, which must outlive a lost channel.yaml.
	historyFile = "history.yaml"
	// keptRevisions counts the one in force.
	keptRevisions = 20
)

var revisionPattern = regexp.MustCompile(`^[0-9a-f]{16}$`)

// RevisionOf returns the name under which a package is published, which is a digest of all its files.
func RevisionOf(p *addons.Package) (string, error) {
	index, err := p.Index()
	return digest(index, p.Files), err
}

// The index names the files, so their digests in the same order identify the package.
func digest(index []byte, files map[string][]byte) string {
	all := sha256.New()
	all.Write(index)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sum := sha256.Sum256(files[name])
		all.Write(sum[:])
	}
	return hex.EncodeToString(all.Sum(nil)[:8])
}

func (f *Folder) revisionDir(revision string) vfs.Path { return f.dir.Join(revisionsDir, revision) }

func isRevisionDir(dir vfs.Path) bool {
	return revisionPattern.MatchString(dir.Base()) && strings.HasSuffix(dir.Path(), "/"+revisionsDir+"/"+dir.Base())
}

// readRendered reads a package that lies in dir as `render` wrote it. If there is none, the error is fs.ErrNotExist.
func readRendered(ctx context.Context, dir vfs.Path) (*addons.Package, error) {
	return addons.Read(fileReader(func(name string) ([]byte, error) { return Read(ctx, dir.Join(name)) }))
}

// readRevision reads a published package, and checks it against the digest in its folder's name.
func readRevision(ctx context.Context, dir vfs.Path) (*addons.Package, error) {
	var index []byte // as it is stored, since another release might write the same values differently
	var unread error
	p, err := addons.Read(fileReader(func(name string) ([]byte, error) {
		data, err := Read(ctx, dir.Join(name))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			unread = damaged(fmt.Sprintf("revision %s has no %s", dir.Base(), name))
		case err != nil:
			unread = err // an error of the store, which says nothing about the files
		case name == addons.IndexFile:
			index = bytes.Clone(data)
		}
		return data, err
	}))
	switch {
	case unread != nil:
		return nil, unread
	case err != nil:
		return nil, damaged(fmt.Sprintf("revision %s cannot be read (%v)", dir.Base(), err))
	case digest(index, p.Files) != dir.Base():
		return nil, damaged(fmt.Sprintf("a file of revision %s is cut short or was edited, since the files no longer have that digest", dir.Base()))
	default:
		return p, nil
	}
}

// A fileReader is as much of a file system as fs.ReadFile needs.
type fileReader func(name string) ([]byte, error)

func (read fileReader) ReadFile(name string) ([]byte, error) { return read(name) }

func (fileReader) Open(name string) (fs.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: errors.ErrUnsupported}
}

// storedRevisions returns the files of each revision, whole or not.
func (f *Folder) storedRevisions(ctx context.Context) (map[string][]vfs.Path, error) {
	root := f.dir.Join(revisionsDir)
	files, err := listTree(ctx, root)
	stored := map[string][]vfs.Path{}
	for _, file := range files {
		name, err := vfs.RelativePath(root, file)
		if revision, _, inside := strings.Cut(name, "/"); err == nil && inside && revisionPattern.MatchString(revision) {
			stored[revision] = append(stored[revision], file)
		}
	}
	return stored, err
}

type history struct {
	metav1.TypeMeta
	// Revisions has the newest first.
	Revisions []string `json:"revisions"`
}

// recentRevisions names the revisions that were last in force, the newest first. Some may be gone.
func (f *Folder) recentRevisions(ctx context.Context) ([]string, error) {
	revisions, err := f.readHistory(ctx)
	if revisionPattern.MatchString(f.Revision()) {
		revisions = append([]string{f.Revision(), f.annotation(previousKey)}, revisions...)
	}
	return distinctRevisions(revisions), err
}

func (f *Folder) readHistory(ctx context.Context) ([]string, error) {
	data, err := ReadIfExists(ctx, f.dir.Join(historyFile))
	var stored history
	if yaml.Unmarshal(data, &stored) != nil {
		return nil, err // the channel names the two that matter most
	}
	return stored.Revisions, err
}

// HistoryLags reports whether the history names another revision as the newest, as when a run stops just after the switch.
// A repair could then go back to that one.
func (f *Folder) HistoryLags(ctx context.Context) (bool, error) {
	revisions, err := f.readHistory(ctx)
	return f.Damage == nil && f.Revision() != "" && len(revisions) > 0 && revisions[0] != f.Revision(), err
}

// CompleteHistory puts the revision in force at the head of the history.
func (f *Folder) CompleteHistory(ctx context.Context) error {
	revisions, err := f.recentRevisions(ctx)
	if err != nil {
		return err
	}
	return f.writeHistory(ctx, revisions)
}

func (f *Folder) writeHistory(ctx context.Context, revisions []string) error {
	revisions = distinctRevisions(revisions)
	return f.writeRecord(ctx, historyFile, history{typeOf("History"), revisions[:min(len(revisions), keptRevisions)]}, false)
}

func distinctRevisions(list []string) []string {
	var distinct []string
	for _, revision := range list {
		if revisionPattern.MatchString(revision) && !slices.Contains(distinct, revision) {
			distinct = append(distinct, revision)
		}
	}
	return distinct
}

// Unused lists the files that Sweep removes: those of all but the last few revisions, or of all if none is in force.
func (f *Folder) Unused(ctx context.Context) ([]vfs.Path, error) {
	if f.Damage != nil {
		return nil, nil //nolint:nilerr // a damaged folder keeps every file for its repair
	}
	stored, storedErr := f.storedRevisions(ctx)
	recent, recentErr := f.recentRevisions(ctx)
	var unused []vfs.Path
	if f.Revision() == "" && len(recent) > 0 {
		unused, recent = append(unused, f.dir.Join(historyFile)), nil
	}
	for _, revision := range slices.Sorted(maps.Keys(stored)) {
		if !slices.Contains(recent[:min(len(recent), keptRevisions)], revision) {
			unused = append(unused, stored[revision]...)
		}
	}
	return unused, errors.Join(storedErr, recentErr)
}

// Sweep removes the unused files.
func (f *Folder) Sweep(ctx context.Context) error {
	files, err := f.Unused(ctx)
	if err != nil || len(files) == 0 {
		return err
	}
	// An earlier release takes no lock, and may have put one of these revisions in force.
	if current, err := ReadIfExists(ctx, f.channelFile()); err != nil {
		return err
	} else if !sameContent(current, f.raw) {
		return fmt.Errorf("%s: %w", f.ChannelURL(), ErrChanged)
	}
	for _, file := range files {
		if err := CheckLock(ctx); err != nil {
			return err
		}
		if err := put(ctx, file, nil); errors.Is(err, errMayNotDelete) && f.Revision() != "" {
			return nil // Old revisions do no harm, and the release of the lock tells the user of them.
		} else if err != nil {
			return err
		}
	}
	return nil
}

// FindRevision returns the newest of the kept revisions that accept agrees to, or "".
// It skips one that is damaged or gone, and reads no more of them than it must.
func (f *Folder) FindRevision(ctx context.Context, accept func(p *addons.Package, inForce bool) (bool, error)) (string, error) {
	revisions, err := f.recentRevisions(ctx)
	if err != nil {
		return "", err
	}
	for _, revision := range revisions {
		p, inForce := f.inForce, revision == f.Revision()
		if !inForce {
			p, err = readRevision(ctx, f.revisionDir(revision))
			if _, isDamaged := errors.AsType[damaged](err); isDamaged {
				continue
			} else if err != nil {
				return "", err
			}
		}
		if found, err := accept(p, inForce); found || err != nil {
			return revision, err
		}
	}
	return "", nil
}
