package generator_test

import (
	"fmt"
	"log"
	"maps"
	"os"
	"slices"

	"github.com/kops-karpenter/kops-karpenter/generator"
)

func Example() {
	spec, err := os.ReadFile("../examples/extend/cluster.yaml")
	if err != nil {
		log.Fatal(err)
	}
	inputs, err := generator.Load(generator.Source{Name: "cluster.yaml", Data: spec})
	if err != nil {
		log.Fatal(err)
	}

	in := inputs[0]
	in.Interruption, in.AccountID, in.KopsVersion = new(true), "123456789012", "1.36.2"
	result, err := generator.Generate(in)
	if err != nil {
		log.Fatal(err)
	}

	// result.Package.Write(dir) would store these.
	fmt.Println(result.Package.Mode, result.Package.InterruptionQueue)
	for _, name := range slices.Sorted(maps.Keys(result.Package.Files)) {
		fmt.Println(name)
	}
	// Output:
	// extend extend-example-com-karpenter
	// channel.yaml
	// cloudup/tasks.yaml
	// config.yaml
	// facts.yaml
	// iam/inline-interruption.json
	// manifests/patcher.yaml
	// patches/deployment.yaml
	// terraform/main.tf
}
