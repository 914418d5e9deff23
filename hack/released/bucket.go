package released

import (
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// A bucket is as much of S3 as kops's VFS uses. It is s3://state, so no path of a test's machine gets into a package.
type bucket struct {
	mu      sync.Mutex
	objects map[string]string
}

func (b *bucket) all() map[string]string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.objects)
}

func (b *bucket) put(key, content string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.objects[key] = content
}

func (b *bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	b.mu.Lock()
	defer b.mu.Unlock()
	key, query := strings.Trim(strings.TrimPrefix(r.URL.Path, "/state"), "/"), r.URL.Query()
	content, exists := b.objects[key]
	etag := func(content string) string { return fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(content))) }
	refuse := func(status int, code string) {
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	}

	switch match := r.Header.Get("If-Match"); {
	case query.Has("list-type"):
		b.list(w, query.Get("prefix"), query.Get("delimiter"))
	case query.Has("delete"):
		var request struct{ Object []struct{ Key string } }
		_ = xml.Unmarshal(body, &request)
		for _, object := range request.Object {
			delete(b.objects, object.Key)
		}
		_, _ = io.WriteString(w, "<DeleteResult/>")
	case key == "":
		refuse(http.StatusNotImplemented, "NotImplemented")
	case exists && r.Header.Get("If-None-Match") == "*", match != "" && match != etag(content):
		refuse(http.StatusPreconditionFailed, "PreconditionFailed")
	case r.Method == http.MethodPut:
		b.objects[key] = string(body)
		w.Header().Set("ETag", etag(string(body)))
	case r.Method == http.MethodDelete:
		delete(b.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case !exists:
		refuse(http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set("ETag", etag(content))
		_, _ = io.WriteString(w, content)
	}
}

func (b *bucket) list(w io.Writer, prefix, delimiter string) {
	type object struct{ Key string }
	var result struct {
		XMLName  xml.Name `xml:"ListBucketResult"`
		Contents []object
	}
	for _, key := range slices.Sorted(maps.Keys(b.objects)) {
		if rest, found := strings.CutPrefix(key, prefix); found && (delimiter == "" || !strings.Contains(rest, delimiter)) {
			result.Contents = append(result.Contents, object{key})
		}
	}
	_ = xml.NewEncoder(w).Encode(result)
}
