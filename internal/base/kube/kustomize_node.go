package kube

import (
	"fmt"
	"slices"
	"strconv"

	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
)

// toNode and fromNode carry a JSON value to kustomize and back without a trip through text,
// which is slow and on which a string can turn into a number.
func toNode(value any) *kyaml.Node {
	scalar := func(tag string) *kyaml.Node {
		return &kyaml.Node{Kind: kyaml.ScalarNode, Tag: tag, Value: fmt.Sprint(value)}
	}
	switch value := value.(type) {
	case map[string]any:
		node := &kyaml.Node{Kind: kyaml.MappingNode}
		for key, entry := range value {
			node.Content = append(node.Content, toNode(key), toNode(entry))
		}
		return node
	case []any:
		node := &kyaml.Node{Kind: kyaml.SequenceNode}
		for _, item := range value {
			node.Content = append(node.Content, toNode(item))
		}
		return node
	case nil:
		return scalar(kyaml.NodeTagNull)
	case bool:
		return scalar(kyaml.NodeTagBool)
	case int64:
		return scalar(kyaml.NodeTagInt)
	case float64:
		return scalar(kyaml.NodeTagFloat)
	default:
		return scalar(kyaml.NodeTagString)
	}
}

func fromNode(node *kyaml.Node) any {
	switch {
	case node.Kind == kyaml.MappingNode:
		entries := make(map[string]any, len(node.Content)/2)
		for pair := range slices.Chunk(node.Content, 2) {
			entries[pair[0].Value] = fromNode(pair[1])
		}
		return entries
	case node.Kind == kyaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			items[i] = fromNode(item)
		}
		return items
	case node.Tag == kyaml.NodeTagNull:
		return nil
	case node.Tag == kyaml.NodeTagBool:
		return node.Value == "true"
	case node.Tag == kyaml.NodeTagInt:
		number, _ := strconv.ParseInt(node.Value, 10, 64) // toNode wrote it
		return number
	case node.Tag == kyaml.NodeTagFloat:
		number, _ := strconv.ParseFloat(node.Value, 64)
		return number
	default:
		return node.Value
	}
}
