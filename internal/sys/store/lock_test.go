package store_test

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/kops/util/pkg/vfs"

	"github.com/kops-karpenter/kops-karpenter/hack/cloudtest"
	"github.com/kops-karpenter/kops-karpenter/internal/sys/store"
)

func TestALockIsKeptForAsLongAsItsHolderLives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := vfs.NewFSPath(t.TempDir())
		ctx, unlock, err := store.Lock(t.Context(), dir, "update", io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour)
		_, _, err = store.Lock(t.Context(), dir, "delete", io.Discard)
		if !errors.Is(err, store.ErrLocked) || !strings.Contains(err.Error(), fmt.Sprint("process ", os.Getpid())) || store.CheckLock(ctx) != nil {
			t.Errorf("the second run got %v, and the first %v", err, store.CheckLock(ctx))
		}
		unlock()
		if files := cloudtest.Must(dir.ReadTree(t.Context())); len(files) > 0 {
			t.Errorf("%v is left", files)
		}
	})
}

func TestTheLockOfAKilledRunExpires(t *testing.T) {
	for name, test := range map[string]struct {
		content string
		wait    time.Duration
	}{
		"just now":                       {"holder: a\nexpires: 2000-01-01T00:00:20Z", store.LockLease},
		"long ago":                       {"holder: a\nexpires: 1999-12-31T00:00:00Z", store.LockLease},
		"with a clock that is far ahead": {"holder: a\nexpires: 2050-01-01T00:00:00Z", store.LockLease},
		"in the middle of the write":     {"{hold", store.LockLease},
	} {
		synctest.Test(t, func(t *testing.T) {
			dir, start := vfs.NewFSPath(t.TempDir()), time.Now() // which is 2000-01-01 in synctest
			cloudtest.Must(0, os.WriteFile(dir.Join("lock.yaml").Path(), []byte(test.content), 0o600))
			_, unlock, err := store.Lock(t.Context(), dir, "update", io.Discard)
			if err != nil || time.Since(start) != test.wait {
				t.Fatalf("killed %s: got %v after %s, want the lock after %s", name, err, time.Since(start), test.wait)
			}
			unlock()
		})
	}
}

func TestALockIsNotTakenFromAHolderWhoseClockIsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := vfs.NewFSPath(t.TempDir())
		renew := func() {
			record := "id: other\nholder: a\nexpires: " + time.Now().Add(-time.Hour).Format(time.RFC3339)
			cloudtest.Must(0, os.WriteFile(dir.Join("lock.yaml").Path(), []byte(record), 0o600))
		}
		renew()
		defer time.AfterFunc(4500*time.Millisecond, renew).Stop()
		_, unlock, err := store.Lock(t.Context(), dir, "update", io.Discard)
		if err == nil {
			unlock()
		}
		if !errors.Is(err, store.ErrLocked) {
			t.Errorf("got %v", err)
		}
	})
}

func TestARunThatHasLostTheLockWritesNoMore(t *testing.T) {
	dir := vfs.NewFSPath(t.TempDir())
	ctx, unlock, err := store.Lock(t.Context(), dir, "update", io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	const theirs = "id: other\nholder: someone else\n"
	cloudtest.Must(0, os.WriteFile(dir.Join("lock.yaml").Path(), []byte(theirs), 0o600))
	if err := open(t, dir).Publish(ctx, version(1)); !errors.Is(err, store.ErrLockLost) || !strings.Contains(err.Error(), "someone else") {
		t.Errorf("got %v", err)
	}
	unlock()
	if files := cloudtest.Must(dir.ReadTree(t.Context())); len(files) != 1 || string(cloudtest.Must(files[0].ReadFile(t.Context()))) != theirs {
		t.Errorf("the folder has %v", files)
	}
}

// A bucket is as much of S3 as the store uses, with its conditional writes.
type bucket struct {
	sync.Mutex
	objects    map[string]string
	denyDelete bool
	// beforePut lets a test get in between a read and the write that rests on it.
	beforePut    func(key string, r *http.Request) (status int)
	beforeDelete func(key string)
}

func (b *bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.Lock()
	defer b.Unlock()
	key := strings.TrimPrefix(r.URL.Path, "/bucket/")
	fail := func(status int, code string) { http.Error(w, "<Error><Code>"+code+"</Code></Error>", status) }
	if r.Method == http.MethodPut && b.beforePut != nil {
		if status := b.beforePut(key, r); status != 0 {
			fail(status, "Refused")
			return
		}
	}
	if r.Method == http.MethodDelete && b.beforeDelete != nil {
		b.beforeDelete(key)
	}
	content, exists := b.objects[key]
	etag := fmt.Sprintf(`"%x"`, md5.Sum([]byte(content)))
	switch match := r.Header.Get("If-Match"); {
	case r.URL.Query().Has("list-type"):
		fmt.Fprint(w, "<ListBucketResult>")
		for key := range b.objects {
			if strings.HasPrefix(key, r.FormValue("prefix")) {
				fmt.Fprintf(w, "<Contents><Key>%s</Key></Contents>", key)
			}
		}
		fmt.Fprint(w, "</ListBucketResult>")
	case r.Method == http.MethodDelete && b.denyDelete:
		fail(http.StatusForbidden, "AccessDenied")
	case match != "" && match != etag, r.Header.Get("If-None-Match") == "*" && exists:
		fail(http.StatusPreconditionFailed, "PreconditionFailed")
	case r.Method == http.MethodPut:
		b.objects[key] = string(cloudtest.Must(io.ReadAll(r.Body)))
	case r.Method == http.MethodDelete:
		delete(b.objects, key)
	case !exists:
		fail(http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set("ETag", etag)
		fmt.Fprint(w, content)
	}
}

func newBucket(t *testing.T) (*bucket, vfs.Path) {
	b := &bucket{objects: map[string]string{}}
	server := httptest.NewServer(b)
	t.Cleanup(server.Close)
	for name, value := range map[string]string{"S3_ENDPOINT": server.URL, "S3_ACCESS_KEY_ID": "test", "S3_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true"} {
		t.Setenv(name, value)
	}
	return b, cloudtest.Must(vfs.NewVFSContext().BuildVfsPath("s3://bucket/ours"))
}

func TestOnS3ASimultaneousWriteIsNotOverwritten(t *testing.T) {
	b, dir := newBucket(t)
	publish(t, dir, 1)
	rival := func(file string) {
		b.beforePut = func(key string, _ *http.Request) int {
			if key == "ours/"+file {
				b.objects[key] = "holder: the rival"
			}
			return 0
		}
	}
	rival("lock.yaml")
	if _, _, err := store.Lock(t.Context(), dir, "update", io.Discard); !errors.Is(err, store.ErrLocked) || b.objects["ours/lock.yaml"] != "holder: the rival" {
		t.Errorf("the lock: got %v", err)
	}
	rival("channel.yaml")
	if err := tryPublish(t, dir, version(2)); !errors.Is(err, store.ErrChanged) || b.objects["ours/channel.yaml"] != "holder: the rival" {
		t.Errorf("the channel: got %v", err)
	}
}

func TestALockGoesAlthoughARenewalLandsDuringItsRelease(t *testing.T) {
	b, dir := newBucket(t)
	_, unlock, err := store.Lock(t.Context(), dir, "update", io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	b.beforeDelete = func(key string) { b.objects[key], b.beforeDelete = b.objects[key]+"# renewed\n", nil }
	unlock()
	if len(b.objects) > 0 {
		t.Errorf("%v is left", b.objects)
	}
}

func TestAStoreWithoutConditionalWritesStillWorks(t *testing.T) {
	b, dir := newBucket(t)
	b.beforePut = func(_ string, r *http.Request) int {
		return map[bool]int{true: http.StatusNotImplemented}[r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != ""]
	}
	ctx, unlock, err := store.Lock(t.Context(), dir, "update", io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	err = open(t, dir).Publish(ctx, version(1))
	if unlock(); err != nil || inForce(t, dir) == nil || b.objects["ours/lock.yaml"] != "" {
		t.Errorf("got %v, and the bucket has %v", err, b.objects)
	}
}

func TestCredentialsThatMayNotDeleteCanMakeEveryChange(t *testing.T) {
	b, dir := newBucket(t)
	b.denyDelete = true
	for n := range 7 { // More revisions than are kept.
		var progress strings.Builder
		ctx, unlock, err := store.Lock(t.Context(), dir, "update", &progress)
		if err != nil || progress.Len() > 0 {
			t.Fatalf("run %d did not get the lock at once: %v\n%s", n, err, &progress)
		}
		folder := open(t, dir)
		err = errors.Join(folder.SetRetirement(ctx, store.Retirement{Incomplete: true}), folder.BeginHandover(ctx), folder.Publish(ctx, version(n)),
			folder.SetRetirement(ctx, store.Retirement{}), folder.EndHandover(ctx), folder.Sweep(ctx))
		if unlock(); err != nil || !strings.Contains(progress.String(), "s3:DeleteObject") {
			t.Fatalf("run %d ended with %v, and said: %s", n, err, &progress)
		}
	}
	folder := open(t, dir)
	if !cloudtest.Must(folder.Retirement(t.Context())).Empty() || cloudtest.Must(folder.HandingOver(t.Context())) {
		t.Error("the retirement or the handover has not ended")
	}

	// To remove the package is to delete its files, so that cannot pass for done.
	cloudtest.Must(0, folder.Clear(t.Context()))
	if err := folder.Sweep(t.Context()); err == nil || !strings.Contains(err.Error(), "s3:DeleteObject") {
		t.Errorf("got %v", err)
	}
	b.denyDelete = false
	if err := folder.Sweep(t.Context()); err != nil || len(cloudtest.Must(folder.Unused(t.Context()))) > 0 {
		t.Errorf("with the permission, got %v", err)
	}
}

// silentPath never answers, and ignores its context as some of kops's storage code does.
type silentPath struct {
	*vfs.FSPath
	end chan struct{}
}

func (p silentPath) ReadFile(context.Context) ([]byte, error) {
	<-p.end
	return nil, nil
}

func TestASilentStoreIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := silentPath{vfs.NewFSPath("/silent"), make(chan struct{})}
		defer close(file.end)
		if _, err := store.Read(t.Context(), file); err == nil || !strings.Contains(err.Error(), "/silent: no answer within 1m") {
			t.Errorf("got %v", err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		start := time.Now()
		if _, err := store.Read(ctx, file); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Second {
			t.Errorf("once stopped: got %v after %s", err, time.Since(start))
		}
	})
}
