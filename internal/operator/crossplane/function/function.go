// Package function calls composition functions over Crossplane's gRPC protocol.
package function

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/slipway-fleet/slipway/internal/model/revision"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
)

// betaMethod takes the same messages as v1's, and is all that older functions serve.
const betaMethod = "/apiextensions.fn.proto.v1beta1.FunctionRunnerService/RunFunction"

// Config says how to reach functions.
type Config struct {
	// Addresses are HOST:PORT or unix:PATH, by the function's name.
	Addresses map[string]string
	// Certificates is a folder with ca.crt, tls.crt and tls.key. Without it there is no TLS.
	Certificates string
	// Plain allows connections without TLS to other machines.
	Plain   bool
	Timeout time.Duration
}

// Connect returns the functions by name. It sends no request, and the connections close when ctx ends.
func Connect(ctx context.Context, config Config) (map[string]compose.Function, error) {
	security, err := config.security()
	if err != nil {
		return nil, fmt.Errorf("read the certificates for functions: %w", err)
	}
	retries := backoff.DefaultConfig
	retries.MaxDelay = 5 * time.Second
	functions := map[string]compose.Function{}
	for name, address := range config.Addresses {
		host, _, err := net.SplitHostPort(address)
		local := strings.HasPrefix(address, "unix:") || host == "localhost" || net.ParseIP(host).IsLoopback()
		switch {
		case !local && err != nil:
			return nil, fmt.Errorf("function %s: %q is not HOST:PORT or unix:PATH", name, address)
		case !local && config.Certificates == "" && !config.Plain:
			return nil,
				fmt.Errorf("function %s would get Secrets unencrypted; give --function-certs, or pass --plain-grpc",
					name)
		}
		connection, err := grpc.NewClient(address,
			grpc.WithTransportCredentials(security),
			grpc.WithNoProxy(),
			grpc.WithConnectParams(grpc.ConnectParams{Backoff: retries, MinConnectTimeout: config.Timeout}),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(revision.MaxBytes)),
		)
		if err != nil {
			return nil, fmt.Errorf("function %s: %w", name, err)
		}
		context.AfterFunc(ctx, func() { _ = connection.Close() }) // Nothing is in flight that matters.
		functions[name] = remote{name, connection, config.Timeout}.run
	}
	return functions, nil
}

func (c Config) security() (credentials.TransportCredentials, error) {
	if c.Certificates == "" {
		return insecure.NewCredentials(), nil
	}
	// The client certificate is read for each connection, so that it can be renewed.
	own := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(filepath.Join(c.Certificates, "tls.crt"),
			filepath.Join(c.Certificates, "tls.key"))
		if err != nil {
			return nil, err
		}
		return &pair, nil
	}
	ca, err := os.ReadFile(filepath.Join(c.Certificates, "ca.crt"))
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, errors.New("ca.crt holds no PEM certificate")
	}
	if _, err := own(nil); err != nil {
		return nil, err
	}
	return credentials.NewTLS(&tls.Config{RootCAs: roots, GetClientCertificate: own, MinVersion: tls.VersionTLS12}), nil
}

type remote struct {
	name       string
	connection *grpc.ClientConn
	timeout    time.Duration
}

func (r remote) run(ctx context.Context, request *compose.Request) (*compose.Response, error) {
	sent, err := encode(request)
	if err != nil {
		return nil, fmt.Errorf("write the request for %s: %w", r.name, err)
	}
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	answer := &fnv1.RunFunctionResponse{}
	err = r.connection.Invoke(ctx, fnv1.FunctionRunnerService_RunFunction_FullMethodName, sent, answer)
	if status.Code(err) == codes.Unimplemented {
		err = r.connection.Invoke(ctx, betaMethod, sent, answer)
	}
	switch status.Code(err) {
	case codes.OK:
		return decode(answer)
	case codes.DeadlineExceeded:
		return nil, fmt.Errorf("%s at %s did not answer within the limit of %s",
			r.name, r.connection.Target(), r.timeout)
	default:
		return nil, fmt.Errorf("call %s at %s: %s", r.name, r.connection.Target(), status.Convert(err).Message())
	}
}
