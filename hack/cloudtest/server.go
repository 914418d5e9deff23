package cloudtest

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/aws/smithy-go"
)

// A Server puts an Account behind HTTP, for a program that runs in a process of its own.
type Server struct {
	Account *Account

	mu     sync.Mutex
	writes []Call
}

// A Call is a request to AWS, with the SDK's input as JSON.
type Call struct {
	Operation string          `json:"operation"`
	Input     json.RawMessage `json:"input"`
}

// Writes returns the calls that have changed the account, oldest first.
func (s *Server) Writes() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]Call(nil), s.writes...)
}

// Do makes a call, and returns the SDK's output.
func (s *Server) Do(call Call) (any, error) {
	inputType, err := inputTypeOf(call.Operation)
	if err != nil {
		return nil, err
	}
	input := reflect.New(inputType.Elem()).Interface()
	if err := json.Unmarshal(call.Input, input); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	output, err := s.Account.serve(call.Operation, input)
	if err == nil && IsWrite(call.Operation) {
		s.writes = append(s.writes, call)
	}
	return output, err
}

func inputTypeOf(operation string) (reflect.Type, error) {
	method, found := reflect.TypeFor[api]().MethodByName(operation)
	if !found {
		return nil, fmt.Errorf("the test account has no operation %s", operation)
	}
	return method.Type.In(1), nil
}

// ServeHTTP speaks the JSON protocol of SQS and EventBridge, and the query protocol of IAM and STS.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, operation, isJSON := strings.Cut(r.Header.Get("X-Amz-Target"), "."); isJSON {
		output, err := s.Do(Call{operation, Must(io.ReadAll(r.Body))})
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
			output = map[string]string{"__type": errorCode(err), "message": err.Error()}
		}
		_ = json.NewEncoder(w).Encode(output)
		return
	}

	operation := r.FormValue("Action")
	var output any
	inputType, err := inputTypeOf(operation)
	if err == nil {
		output, err = s.Do(Call{operation, Must(json.Marshal(fromQuery(r.Form, "", inputType)))})
	}
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		fields := struct{ Code, Message string }{errorCode(err), err.Error()}
		_, _ = io.WriteString(w, "<ErrorResponse>"+toXML("Error", reflect.ValueOf(fields))+"</ErrorResponse>")
		return
	}
	_, _ = io.WriteString(w, "<Response>"+toXML(operation+"Result", reflect.ValueOf(output))+"</Response>")
}

func errorCode(err error) string {
	if refused, ok := errors.AsType[smithy.APIError](err); ok {
		return refused.ErrorCode()
	}
	return "InvalidAction"
}

// fromQuery returns the part of a form that lies under a key, shaped for a type. It is nil if the form has none.
func fromQuery(form url.Values, key string, t reflect.Type) any {
	switch t.Kind() {
	case reflect.Pointer:
		return fromQuery(form, key, t.Elem())
	case reflect.Struct:
		fields := map[string]any{}
		for field := range t.Fields() {
			if value := fromQuery(form, strings.TrimPrefix(key+"."+field.Name, "."), field.Type); value != nil {
				fields[field.Name] = value
			}
		}
		if len(fields) > 0 {
			return fields
		}
	case reflect.Slice:
		var items []any
		for {
			item := fromQuery(form, fmt.Sprintf("%s.member.%d", key, len(items)+1), t.Elem())
			if item == nil {
				break
			}
			items = append(items, item)
		}
		if len(items) > 0 {
			return items
		}
	case reflect.String:
		if form.Has(key) {
			return form.Get(key)
		}
	default:
		if form.Has(key) {
			return json.RawMessage(form.Get(key)) // a number or a boolean
		}
	}
	return nil
}

func toXML(name string, v reflect.Value) string {
	var content strings.Builder
	switch moment, isTime := v.Interface().(time.Time); {
	case isTime:
		content.WriteString(moment.UTC().Format(time.RFC3339))
	case v.Kind() == reflect.Pointer && v.IsNil():
		return ""
	case v.Kind() == reflect.Pointer:
		return toXML(name, v.Elem())
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				content.WriteString(toXML(field.Name, value))
			}
		}
	case v.Kind() == reflect.Slice:
		for _, item := range v.Seq2() {
			content.WriteString(toXML("member", item))
		}
	case v.Kind() == reflect.Map:
		for key, value := range v.Seq2() {
			content.WriteString("<entry>" + toXML("key", key) + toXML("value", value) + "</entry>")
		}
	default:
		_ = xml.EscapeText(&content, fmt.Append(nil, v))
	}
	return "<" + name + ">" + content.String() + "</" + name + ">"
}
