package kube

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	goyaml "go.yaml.in/yaml/v2"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// Split cuts a stream at its "---" lines. Documents that hold only comments are kept.
func Split(stream []byte) ([][]byte, error) {
	var docs [][]byte
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(stream)))
	for {
		doc, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return docs, nil
		}
		if err != nil {
			return nil, err
		}
		docs = append(docs, doc)
	}
}

// Parse returns the objects of a stream. Whole numbers are int64, as unstructured expects.
func Parse(stream []byte) ([]*Object, error) {
	docs, err := Split(stream)
	if err != nil {
		return nil, err
	}
	var objects []*Object
	for i, doc := range docs {
		var fields map[string]any
		if err := utilyaml.UnmarshalStrict(doc, &fields); err != nil {
			return nil, fmt.Errorf("document %d: %w", i+1, err)
		}
		if len(fields) > 0 {
			objects = append(objects, &Object{Object: fields})
		}
	}
	return objects, nil
}

// Marshal writes objects as a stream, with their keys sorted.
func Marshal(objects ...*Object) ([]byte, error) {
	docs := make([][]byte, len(objects))
	for i, object := range objects {
		var err error
		if docs[i], err = goyaml.Marshal(object.Object); err != nil {
			return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return Join(docs...), nil
}

// Join makes a stream of documents, each of which ends in a newline.
func Join(docs ...[]byte) []byte {
	return bytes.Join(docs, []byte("---\n"))
}

// MarshalValue writes a value by its JSON tags. Unlike sigs.k8s.io/yaml, it takes any character in a string.
func MarshalValue(value any) ([]byte, error) {
	object := &Object{}
	if err := Convert(value, &object.Object); err != nil {
		return nil, err
	}
	return Marshal(object)
}
