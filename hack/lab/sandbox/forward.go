//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

// A forward leads from an address in the sandbox to a server on the host's loopback.
//
// A socket stays in the network in which it was made. So the inside opens a listener and hands it to the outside,
// which accepts the connections and dials the server.
type forward struct{ from, to netip.AddrPort }

func socketPair() (a, b *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// openForwards sends a listener for each forward to the outside, in order.
func openForwards(outside *os.File, forwards []forward) error {
	if err := configureInterface("lo", unix.SIOCSIFFLAGS, func(r *unix.Ifreq) error { r.SetUint16(unix.IFF_UP); return nil }); err != nil {
		return fmt.Errorf("cannot set up the network of a user namespace: %w; see docs/lab.md", err)
	}
	for i, f := range forwards {
		if address := f.from.Addr(); !address.IsLoopback() {
			if err := addAddress(fmt.Sprint("lo:", i), address); err != nil {
				return fmt.Errorf("adding the address %s: %w", address, err)
			}
		}
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(f.from))
		if err != nil {
			return err
		}
		file, err := listener.File()
		if err != nil {
			return err
		}
		err = unix.Sendmsg(int(outside.Fd()), []byte{0}, unix.UnixRights(int(file.Fd())), nil, 0)
		if err := errors.Join(err, file.Close(), listener.Close()); err != nil {
			return err
		}
	}
	return nil
}

func addAddress(alias string, address netip.Addr) error {
	if err := configureInterface(alias, unix.SIOCSIFADDR, func(r *unix.Ifreq) error { return r.SetInet4Addr(address.AsSlice()) }); err != nil {
		return err
	}
	return configureInterface(alias, unix.SIOCSIFNETMASK, func(r *unix.Ifreq) error { return r.SetInet4Addr(net.CIDRMask(32, 32)) })
}

func configureInterface(name string, request uint, set func(*unix.Ifreq) error) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	settings, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	if err := set(settings); err != nil {
		return err
	}
	return unix.IoctlIfreq(socket, request, settings)
}

// serveForwards receives the listeners, and serves them in the background.
func serveForwards(inside *os.File, forwards []forward) error {
	conn, err := net.FileConn(inside)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, f := range forwards {
		listener, err := receiveListener(conn.(*net.UnixConn))
		if err != nil {
			return fmt.Errorf("forwarding %s: %w", f.from, err)
		}
		go func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				go relay(client, f.to)
			}
		}()
	}
	return nil
}

func receiveListener(conn *net.UnixConn) (net.Listener, error) {
	const descriptorSize = 4
	control := make([]byte, unix.CmsgSpace(descriptorSize))
	_, size, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) == 0 {
		return nil, errors.Join(errors.New("no listener came"), err)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fds[0]), "listener")
	defer file.Close()
	return net.FileListener(file)
}

// relay copies in both directions until either side hangs up.
func relay(client net.Conn, to netip.AddrPort) {
	defer client.Close()
	server, err := net.Dial("tcp", to.String())
	if err != nil {
		log.Print(err)
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}
