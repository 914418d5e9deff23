version: "2"
run:
  build-tags: [e2e, vm]
  timeout: 45m
linters:
  enable: [copyloopvar, depguard, errorlint, misspell, nilerr, revive, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
  settings:
    # Imports go one way: base <- model <- {render, sys} <- state <- judge <- run <- cmd. See docs/architecture.md.
    # Tests may import any layer. generator is the face of render, and publish that of run.
    depguard:
      rules:
        base:
          files: ["**/internal/base/**", "!$test"]
          deny:
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/model, desc: base may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/render, desc: base may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/sys, desc: base may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/state, desc: base may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/judge, desc: base may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/run, desc: base may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/generator, desc: base may not know it}
        model:
          files: ["**/internal/model/**", "!$test"]
          deny:
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/render, desc: model may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/sys, desc: model may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/state, desc: model may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/judge, desc: model may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/run, desc: model may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/generator, desc: model may not know it}
        render:
          files: ["**/internal/render/**", "!$test"]
          deny:
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/sys, desc: render may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/state, desc: render may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/judge, desc: render may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/run, desc: render may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/generator, desc: render may not know it}
        sys:
          files: ["**/internal/sys/**", "!$test"]
          deny:
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/render, desc: sys may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/state, desc: sys may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/judge, desc: sys may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/run, desc: sys may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/generator, desc: sys may not know it}
        state:
          files: ["**/internal/state/**", "!$test"]
          deny:
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/render, desc: state may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/judge, desc: state may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/run, desc: state may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/generator, desc: state may not know it}
        judge:
          files: ["**/internal/judge/**", "!$test"]
          deny:
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/render, desc: judge may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/run, desc: judge may not know it}
            - {pkg: github.com/kops-karpenter/kops-karpenter/generator, desc: judge may not know it}
        generator:
          files: ["**/generator/*.go", "!$test"]
          deny:
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/sys, desc: rendering is pure}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/state, desc: rendering is pure}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/judge, desc: rendering is pure}
            - {pkg: github.com/kops-karpenter/kops-karpenter/internal/run, desc: rendering is pure}
        calls:
          files: ["**/internal/**", "**/{addons,api,cloudup,generator,publish}/*.go", "**/cmd/**", "!**/internal/sys/**", "!$test"]
          list-mode: lax
          allow: [github.com/aws/aws-sdk-go-v2/service/ec2/types, k8s.io/client-go/kubernetes/scheme]
          deny:
            - {pkg: github.com/aws/aws-sdk-go-v2/service, desc: only internal/sys calls AWS}
            - {pkg: github.com/aws/aws-sdk-go-v2/config, desc: only internal/sys calls AWS}
            - {pkg: k8s.io/client-go/kubernetes, desc: only internal/sys/kubeapi makes a client of the cluster}
            - {pkg: k8s.io/client-go/dynamic, desc: only internal/sys/kubeapi makes a client of the cluster}
            - {pkg: net/http, desc: only internal/sys uses the network}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
