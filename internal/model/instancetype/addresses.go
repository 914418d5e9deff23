package instancetype

import "regexp"

// These match the types whose network interfaces are known to hold fewer than 110 pods, and more. A test checks both against Karpenter's table.
var (
	FewAddresses  = regexp.MustCompile(`^[cmrt]\d[a-z-]*\.(nano|micro|small|medium|large)$|^([cmr][4-7]|t[2-4])[a-z-]*\.2?xlarge$`)
	ManyAddresses = regexp.MustCompile(`^[cmr]\d[a-z-]*\.(([4-9]|\d\d)xlarge|metal.*)$`)
)
