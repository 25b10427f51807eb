package function_test

import (
	"context"
	"crypto/tls"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	fnv1 "github.com/crossplane/function-sdk-go/proto/v1"
	"github.com/crossplane/function-sdk-go/response"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"k8s.io/client-go/util/cert"

	"github.com/slipway-fleet/slipway/internal/operator/crossplane/compose"
	"github.com/slipway-fleet/slipway/internal/operator/crossplane/function"
	"github.com/slipway-fleet/slipway/test/lab"
)

var desired = compose.State{Resources: map[string]compose.Resource{
	"r": {Object: compose.Object{"replicas": int64(10000000), "share": 0.5}, Ready: compose.Ready, Connection: map[string][]byte{"key": {0xff}}},
}}

func call(t *testing.T, config function.Config, f lab.Function, options ...grpc.ServerOption) (*compose.Response, error) {
	t.Helper()
	address, err := f.Serve(t.Context(), options...)
	config.Addresses = map[string]string{"f": address}
	functions, failure := function.Connect(t.Context(), config)
	if err := errors.Join(err, failure); err != nil {
		t.Fatal(err)
	}
	return functions["f"](t.Context(), &compose.Request{Desired: desired})
}

func passOn(_ context.Context, request *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
	return response.To(request, time.Minute), nil
}

func TestWhatAFunctionPassesOnComesBackWhole(t *testing.T) {
	got, err := call(t, function.Config{Timeout: time.Minute}, passOn)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(desired, got.Desired); diff != "" {
		t.Error(diff)
	}
}

func TestAResponseWithNoStateIsToldFromAnEmptyOne(t *testing.T) {
	for _, state := range []*fnv1.State{nil, {}} {
		got, err := call(t, function.Config{Timeout: time.Minute}, func(context.Context, *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
			return &fnv1.RunFunctionResponse{Desired: state}, nil
		})
		if err != nil || got.Stateless != (state == nil) {
			t.Errorf("for %v got %v, %v", state, got, err)
		}
	}
}

func TestAFunctionThatFailsStopsThePipeline(t *testing.T) {
	_, fatal := call(t, function.Config{Timeout: time.Minute}, func(_ context.Context, request *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
		answer := response.To(request, time.Minute)
		response.Fatal(answer, errors.New("out of quota"))
		return answer, nil
	})
	if fatal == nil || fatal.Error() != "out of quota" {
		t.Errorf("got %v", fatal)
	}
	_, err := call(t, function.Config{Timeout: 50 * time.Millisecond}, func(context.Context, *fnv1.RunFunctionRequest) (*fnv1.RunFunctionResponse, error) {
		<-t.Context().Done()
		return nil, t.Context().Err()
	})
	if err == nil || !strings.Contains(err.Error(), "within the limit of 50ms") {
		t.Errorf("got %v", err)
	}
}

func TestSecretsLeaveTheMachineOnlyUnderTLS(t *testing.T) {
	if _, err := function.Connect(t.Context(), function.Config{Addresses: map[string]string{"f": "function.invalid:9443"}}); err == nil || !strings.Contains(err.Error(), "unencrypted") {
		t.Errorf("got %v", err)
	}
	chain, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	dir := t.TempDir()
	for name, content := range map[string][]byte{"ca.crt": chain, "tls.crt": chain, "tls.key": key} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	pair, failure := tls.X509KeyPair(chain, key)
	if err := errors.Join(err, failure); err != nil {
		t.Fatal(err)
	}
	mutual := grpc.Creds(credentials.NewTLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}))
	if _, err := call(t, function.Config{Timeout: time.Minute, Certificates: dir}, passOn, mutual); err != nil {
		t.Error(err)
	}
	if _, err := call(t, function.Config{Timeout: time.Minute, Certificates: dir}, passOn); err == nil {
		t.Error("it has called a function that has no TLS")
	}
}
