package lab

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
)

// A Call names a request to AWS, such as "PUT /state/file" for S3, or "POST CreateQueue" for another service.
type Call string

var reading = regexp.MustCompile(`^(GET |HEAD |POST (Get|List|Describe))`)

// Reads reports whether the call only reads.
func (c Call) Reads() bool { return reading.MatchString(string(c)) }

// Intercept returns the URL of a server that passes on to moto each request that pass agrees to.
func (l *Lab) Intercept(pass func(w http.ResponseWriter, r *http.Request, call Call) bool) string {
	l.t.Helper()
	moto, err := url.Parse(*l.aws().BaseEndpoint)
	l.check(err)
	forward := httputil.NewSingleHostReverseProxy(moto)
	return l.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A caller who has hung up gets no answer anyway.
		r.Body = io.NopCloser(bytes.NewReader(body))
		if pass(w, r, callOf(r, body)) {
			forward.ServeHTTP(w, r)
		}
	}))
}

// Through sends the command's calls to AWS and to the state store to another endpoint, such as one from Intercept.
func (c *Command) Through(endpoint string) *Command {
	c.Env["AWS_ENDPOINT_URL"], c.Env["S3_ENDPOINT"] = endpoint, endpoint
	return c
}

func callOf(r *http.Request, body []byte) Call {
	if r.Method != http.MethodPost {
		return Call(r.Method + " " + r.URL.Path)
	}
	_, operation, found := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if !found {
		form, _ := url.ParseQuery(string(body)) // What is no form names no operation, and so counts as a write.
		operation = form.Get("Action")
	}
	return Call("POST " + operation)
}
