package addons

// The files of a package, as keys of Package.Files. A package has only those that it needs.
const (
	// IndexFile holds the metadata, and lists the other files. It is not in Package.Files; Package.Index makes it.
	IndexFile = "package.yaml"
	// ChannelFile is the kops channel, which lists the manifests with their hashes.
	ChannelFile = "channel.yaml"
	// KustomizationFile lists the manifests for whoever applies them, if that is not kops. The channel then lists none.
	KustomizationFile = "kustomization.yaml"
	// ConfigFile is the KarpenterAddon config that the package was rendered with.
	ConfigFile = "config.yaml"
	// FactsFile holds the facts that the package was rendered with.
	FactsFile = "facts.yaml"
	// TasksFile lists the queues, rules, role and policies that the package wants in AWS.
	TasksFile = "cloudup/tasks.yaml"
	// TrustFile is the trust policy of the controller's role, in standalone mode.
	TrustFile = "iam/trust.json"
	// RolePolicyFile is the policy that you give to the controller's role, if that role is yours.
	RolePolicyFile = "iam/role-policy.json"
	// KeyStatementFile is a statement that you add to the policy of your KMS key.
	KeyStatementFile = "iam/kms-key-statement.json"
	// QueueStatementFile is a statement that you add to the policy of your own queue.
	QueueStatementFile = "iam/queue-statement.json"
)

// The folders of a package, as prefixes of the keys of Package.Files.
const (
	// ManifestsDir holds the objects that the channel ships, in one file for each addon.
	ManifestsDir = "manifests/"
	// PatchesDir holds what extend mode applies over kops's objects.
	PatchesDir = "patches/"
	// TerraformDir holds the AWS resources as a Terraform module.
	TerraformDir = "terraform/"
)
