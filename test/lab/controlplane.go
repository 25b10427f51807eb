package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// ControlPlane is a real etcd and kube-apiserver on loopback. StartCluster adds the controllers and a node.
type ControlPlane struct {
	Config *rest.Config
	// Kubeconfig is the path of an admin's kubeconfig, and Programs the folder that has kubectl.
	Kubeconfig, Programs string
	// Objects reads and writes objects without starting kubectl.
	Objects *Objects
	// Node is nil unless StartCluster has started it.
	Node *Node

	environment *envtest.Environment
	controllers []*Process
}

// Flags are further flags for the API server, without their dashes. One with an empty value is left out.
type Flags map[string]string

// StartControlPlane starts one with no controllers and no nodes: no pod is made, and a
// deleted namespace stays Terminating. It writes a kubeconfig to the given path.
func StartControlPlane(ctx context.Context, kubeconfig string) (*ControlPlane, error) {
	return startAPIServer(ctx, kubeconfig, nil)
}

// envtest complains on standard error until it has a logger.
var discardLog = sync.OnceFunc(func() { log.SetLogger(logr.Discard()) })

func startAPIServer(ctx context.Context, kubeconfig string, flags Flags) (*ControlPlane, error) {
	programs, err := Kubernetes(ctx)
	if err != nil {
		return nil, err
	}
	discardLog()
	c := &ControlPlane{Kubeconfig: kubeconfig, Programs: programs, environment: &envtest.Environment{
		UseExistingCluster: new(false), ControlPlaneStartTimeout: 3 * time.Minute, ControlPlaneStopTimeout: 30 * time.Second,
		ControlPlane: envtest.ControlPlane{
			Etcd: &envtest.Etcd{Path: filepath.Join(programs, "etcd")}, APIServer: &envtest.APIServer{Path: filepath.Join(programs, "kube-apiserver")},
			KubectlPath: filepath.Join(programs, "kubectl"),
		},
	}}
	arguments := c.environment.ControlPlane.APIServer.Configure()
	// envtest lets the API server advertise the machine's own address, which one with no default route does not have.
	arguments.Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none")
	arguments.Set("shutdown-watch-termination-grace-period", "1s")
	// A webhook's Service is then reached by its endpoints. There are none, so no call leaves the machine.
	arguments.Set("enable-aggregator-routing", "true")
	arguments.Set("enable-priority-and-fairness", "false") // It costs CPU, and no test is about it.
	for name, value := range flags {
		if value == "" {
			arguments.Disable(name)
		} else {
			arguments.Set(name, value)
		}
	}
	if err := c.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("start a control plane: %w", err), c.Stop())
	}
	return c, nil
}

func (c *ControlPlane) start() error {
	// Clients in this process use a token, since the API server verifies a client certificate again for each request.
	token, tokenFile := rand.Text(), c.Kubeconfig+".tokens"
	if err := os.WriteFile(tokenFile, []byte(token+",admin,admin,system:masters\n"), 0o600); err != nil {
		return err
	}
	c.environment.ControlPlane.APIServer.Configure().Set("token-auth-file", tokenFile)
	config, err := c.environment.Start()
	if err != nil {
		return err
	}
	c.Config = rest.AnonymousClientConfig(config)
	c.Config.BearerToken = token
	c.Objects, err = newObjects(c.Config)
	if err != nil {
		return err
	}
	return os.WriteFile(c.Kubeconfig, c.environment.KubeConfig, 0o600)
}

// WithControlPlane runs a package's tests beside one with no controllers, and returns their exit status.
func WithControlPlane(m interface{ Run() int }, plane **ControlPlane) int {
	return runBeside(m, plane, func(kubeconfig string) (*ControlPlane, error) {
		return StartControlPlane(context.Background(), kubeconfig)
	})
}

// WithControlPlanes starts several with no controllers, and returns the exit status of the tests that run beside them.
func WithControlPlanes(count int, run func([]*ControlPlane) int) int {
	dir, err := os.MkdirTemp("", "slipway-planes-")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() { _ = os.RemoveAll(dir) }() // It does not affect the result.
	planes := make([]*ControlPlane, count)
	var starts errgroup.Group
	for i := range planes {
		starts.Go(func() (err error) {
			planes[i], err = StartControlPlane(context.Background(), filepath.Join(dir, fmt.Sprint(i, ".kubeconfig")))
			return err
		})
	}
	defer func() {
		var stops sync.WaitGroup
		for _, plane := range planes {
			if plane != nil {
				stops.Go(func() { _ = plane.Stop() })
			}
		}
		stops.Wait()
	}()
	if err := starts.Wait(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return run(planes)
}

func runBeside(m interface{ Run() int }, plane **ControlPlane, start func(kubeconfig string) (*ControlPlane, error)) int {
	dir, err := os.MkdirTemp("", "slipway-plane-")
	if err == nil {
		defer func() { _ = os.RemoveAll(dir) }() // The tests have had their say.
		*plane, err = start(filepath.Join(dir, "kubeconfig"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer func() { _ = (*plane).Stop() }()
	return m.Run()
}

// Stop ends its processes and deletes its data.
func (c *ControlPlane) Stop() error {
	if c.Node != nil {
		c.Node.stop()
	}
	for _, controller := range c.controllers {
		controller.Kill()
	}
	return c.environment.Stop()
}

// Kubectl returns a kubectl command for this cluster.
func (c *ControlPlane) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	args = append([]string{"--kubeconfig", c.Kubeconfig, "--cache-dir", c.Kubeconfig + ".cache"}, args...)
	return exec.CommandContext(ctx, filepath.Join(c.Programs, "kubectl"), args...)
}
