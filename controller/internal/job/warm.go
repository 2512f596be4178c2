package job

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"runtime"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/drover-project/drover/internal/identity"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// warmUp pays, before there is a job, for what costs more at its first use.
func warmUp() {
	serverLink()
	warmMessages()
	warmTLS()
	runtime.GC() // The job then gets memory that has been touched, and no collection as it starts.
}

// warmTLS shakes hands with itself, under a key that serves nothing else.
func warmTLS() {
	key, err := identity.NewKey()
	if err != nil {
		return
	}
	signed, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	if err != nil {
		return
	}
	config := &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: key}},
		InsecureSkipVerify: true, //nolint:gosec // Both ends are here, and nothing is sent.
	}
	client, server := net.Pipe()
	defer client.Close()
	go func() { _ = tls.Server(server, config).Handshake() }()
	_ = tls.Client(client, config).Handshake()
}

// warmMessages has protobuf build the tables for a job's messages.
func warmMessages() {
	seen := map[protoreflect.FullName]bool{}
	for _, m := range []proto.Message{&controllerv1.ToJob{}, &controllerv1.FromJob{}, &agentv1.RunRequest{}, &agentv1.RunResponse{}} {
		warm(m.ProtoReflect(), seen)
	}
}

func warm(m protoreflect.Message, seen map[protoreflect.FullName]bool) {
	if seen[m.Descriptor().FullName()] {
		return
	}
	seen[m.Descriptor().FullName()] = true
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.Message() == nil || field.IsMap():
		case field.IsList():
			warm(m.NewField(field).List().NewElement().Message(), seen)
		default:
			warm(m.NewField(field).Message(), seen)
		}
	}
	proto.Size(m.Interface())
}
