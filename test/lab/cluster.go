package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// StartCluster starts a control plane with the real kube-controller-manager and
// kube-scheduler, and one Node that stands in for a kubelet and a storage driver.
func StartCluster(ctx context.Context, kubeconfig string, flags Flags) (*ControlPlane, error) {
	all := Flags{"disable-admission-plugins": ""} // envtest turns one off that needs a controller.
	maps.Copy(all, flags)
	c, err := startAPIServer(ctx, kubeconfig, all)
	if err != nil {
		return nil, err
	}
	if err := c.startControllers(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start the controllers: %w", err), c.Stop())
	}
	return c, nil
}

// WithCluster runs a package's tests beside a cluster, and returns their exit status.
func WithCluster(m interface{ Run() int }, plane **ControlPlane) int {
	return runBeside(m, plane, func(kubeconfig string) (*ControlPlane, error) {
		return StartCluster(context.Background(), kubeconfig, nil)
	})
}

func (c *ControlPlane) startControllers(ctx context.Context) error {
	certificates := c.environment.ControlPlane.APIServer.CertDir
	err := c.startController("kube-controller-manager",
		"--controllers=*,-node-lifecycle-controller", // The stand-in node sends no heartbeats.
		"--service-account-private-key-file="+filepath.Join(certificates, "sa-signer.key"),
		"--pvclaimbinder-sync-period=1s")
	if err != nil {
		return err
	}
	if err := c.startController("kube-scheduler"); err != nil {
		return err
	}
	config := rest.CopyConfig(c.Config)
	config.WarningHandler = rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	if c.Node, err = startNode(ctx, client); err != nil {
		return fmt.Errorf("start the node: %w", err)
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err == nil, c.crashed()
	})
}

// startController starts a program that listens on no port. Its log is beside the kubeconfig.
func (c *ControlPlane) startController(program string, flags ...string) error {
	flags = append(flags, "--kubeconfig="+c.Kubeconfig, "--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500")
	process, err := start(exec.Command(filepath.Join(c.Programs, program), flags...), c.Kubeconfig+"."+program+".out")
	if err != nil {
		return fmt.Errorf("start %s: %w", program, err)
	}
	c.controllers = append(c.controllers, process)
	return nil
}

// crashed returns an error with the log of a controller that has exited.
func (c *ControlPlane) crashed() error {
	for _, controller := range c.controllers {
		select {
		case <-controller.Ended:
			log, _ := os.ReadFile(controller.Log) // The error stands without it.
			return fmt.Errorf("%s has exited: %s", controller.Path, log)
		default:
		}
	}
	return nil
}
