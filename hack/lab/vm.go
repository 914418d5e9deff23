package lab

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// This file is the hardware of a virtual machine. vm_node.go makes a node of it.

// VMPatience bounds every command and wait that depends on a virtual machine, whose processor is emulated.
const VMPatience = 12 * time.Minute

// VMGateway is the one address that a virtual machine can reach. Give it to SetLoadBalancerAddress before kops writes the user data.
const VMGateway = "10.40.0.200"

// vpcRange is the networkCIDR of the lab's cluster.
const vpcRange = "10.40.0.0/16"

// A VM is an instance that runs Debian in qemu. It needs neither root nor KVM.
type VM struct {
	// Name is that of the instance, and of its Node.
	Name string

	lab *Lab
	// guest is the folder with the kernel, the disk and the programs of hack/tools/guest.
	guest          string
	address        string
	agentSocket    string
	qemu           *Process
	services       *instanceServices
	kopsController *Process
}

// powerOn boots the guest with the processors, memory and disk of an instance.
// forwards has each port of VMGateway that answers, with its server on loopback.
func (vm *VM) powerOn(instance ec2types.Instance, diskBytes int64, forwards map[string]string) {
	l := vm.lab
	l.t.Helper()
	described, err := ec2.NewFromConfig(l.aws()).DescribeInstanceTypes(context.Background(), &ec2.DescribeInstanceTypesInput{
		InstanceTypes: []ec2types.InstanceType{instance.InstanceType},
	})
	l.check(err)
	size, dir := described.InstanceTypes[0], l.tempDir("vm")

	// The file system grows to the volume's size, as cloud-init has it do. The file stays sparse.
	disk := filepath.Join(dir, "disk.raw")
	l.Command("cp", "--sparse=always", filepath.Join(vm.guest, "disk.raw"), disk).MustRun()
	l.Tool("resize2fs", disk, fmt.Sprintf("%dK", diskBytes>>10)).MustRun()

	// With restrict=on, no packet leaves qemu but those of the forwards.
	network := "user,id=vpc,restrict=on,ipv6=off,net=" + vpcRange
	for port, server := range forwards {
		network += fmt.Sprintf(",guestfwd=tcp:%s-cmd:%s STDIO TCP:%s", net.JoinHostPort(VMGateway, port), l.Tool("socat").Path, server)
	}
	vm.agentSocket = filepath.Join(dir, "agent")
	vm.qemu = l.Tool("qemu-system-x86_64",
		"-nodefaults", "-display", "none", "-serial", "file:/dev/stdout",
		// With a thread for each processor, qemu now and then crashes a kernel that patches its own code.
		"-accel", "tcg,thread=single", "-cpu", "Nehalem",
		"-smp", strconv.Itoa(int(*size.VCpuInfo.DefaultVCpus)), "-m", strconv.FormatInt(*size.MemoryInfo.SizeInMiB, 10),
		"-kernel", filepath.Join(vm.guest, "vmlinuz"), "-initrd", filepath.Join(vm.guest, "initrd.img"),
		"-append", "root=/dev/vda rw rootflags=noinit_itable fsck.mode=skip net.ifnames=0 mitigations=off console=ttyS0 quiet",
		"-drive", "if=virtio,format=raw,cache=unsafe,file="+disk,
		"-device", "virtio-rng-pci",
		"-netdev", network, "-device", "virtio-net-pci,netdev=vpc,romfile=",
		"-chardev", "socket,id=agent,server=on,wait=off,path="+vm.agentSocket,
		"-device", "virtio-serial", "-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0",
	).Start()
	vm.waitForBoot("")
	l.t.Cleanup(vm.logIfFailed)
	vm.connect(forwards)
}

// connect sets up the guest's network, now and at each boot. It has no default route and no name server.
func (vm *VM) connect(forwards map[string]string) {
	vm.lab.t.Helper()
	steps := []string{
		"ip link set eth0 up",
		"ip address add " + vm.address + "/16 dev eth0",
		// This rule stands in for kube-proxy.
		"iptables -t nat -A PREROUTING -d " + kubernetesService + " -p tcp --dport 443 -j DNAT --to " + VMGateway,
		// A server that keeps its port also keeps its loopback address, since the user data and signed requests name that.
		"sysctl net.ipv4.conf.eth0.route_localnet=1",
		"iptables -t nat -A POSTROUTING -s " + loopback + " -o eth0 -j MASQUERADE",
	}
	for port, server := range forwards {
		if server == net.JoinHostPort(loopback, port) {
			steps = append(steps, "iptables -t nat -A OUTPUT -d "+loopback+" -p tcp --dport "+port+" -j DNAT --to "+VMGateway)
		}
	}
	vm.writeFile("/etc/systemd/system/lab-network.service",
		"[Unit]\nBefore=network.target containerd.service kubelet.service kops-configuration.service\n"+
			"[Install]\nWantedBy=multi-user.target\n"+
			"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart="+strings.Join(steps, "\nExecStart=")+"\n")
	vm.Run("systemctl enable --now lab-network.service")
}

// waitForBoot waits until the guest answers with another ID of its boot than the last one.
func (vm *VM) waitForBoot(last string) {
	t := vm.lab.t
	t.Helper()
	Within(t, VMPatience, vm.Name+" to boot", func() error {
		if !vm.qemu.Running() {
			t.Fatalf("lab: qemu has exited")
		}
		id, err := vm.run(readBootID, "", 10*time.Second)
		if err == nil && id == last {
			return fmt.Errorf("it still runs boot %s", id)
		}
		return err
	})
}

const readBootID = "cat /proc/sys/kernel/random/boot_id"

// logIfFailed shows what went on in the guest.
func (vm *VM) logIfFailed() {
	if t := vm.lab.t; t.Failed() {
		for _, script := range []string{"journalctl -q -u kops-configuration", "journalctl -q", "tail -n 12 /var/log/pods/*/*/*"} {
			out, err := vm.run(script, "", time.Minute)
			t.Logf("%s in %s (error: %v):\n%s", script, vm.Name, err, tail(out))
		}
	}
}
