package kubeadm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-fleet/slipway/internal/provision/remote"
)

// installer gives a host its programs, images and operating system settings.
type installer struct {
	*run
}

const relayProgram = "/usr/local/libexec/slipway-relay"

// bundled returns the files with a suffix in one folder of the bundle, for the desired version and the host's
// architecture.
func (in installer) bundled(h *host, folder, suffix string) (files []string) {
	dir := filepath.Join(in.Bundle, "v"+in.want.Version, h.facts.arch(), folder)
	entries, _ := os.ReadDir(dir) // Most folders are optional, and checkArtifacts checks the others.
	for _, entry := range entries {
		if !entry.IsDir() && strings.HasSuffix(entry.Name(), suffix) && !strings.HasPrefix(entry.Name(), ".") {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files
}

// packageSuffix returns the file extension of the host's packages, or "" for an unknown distribution.
func packageSuffix(h *host) string {
	family := func(name string) bool { return h.facts.lists("os", name) }
	switch {
	case family("debian") || family("ubuntu"):
		return ".deb"
	case family("rhel") || family("fedora") || family("centos"):
		return ".rpm"
	}
	return ""
}

// checkArtifacts checks that the server has every image, program and package that a host needs.
func (in installer) checkArtifacts(h *host) error {
	if _, err := in.Images.For(h.facts.arch()); err != nil {
		return err
	}
	if h.member && !in.want.outdated(h) {
		return nil
	}
	if !in.want.Packages.Bundle {
		if packageSuffix(h) == "" {
			return fmt.Errorf("its system (%s) is of neither the Debian nor the RHEL family, so it needs a bundle",
				h.facts["os"])
		}
		return nil
	}
	place := path.Join("v"+in.want.Version, h.facts.arch())
	lacks := func(program string) bool { return len(in.bundled(h, "bin", program)) == 0 }
	switch {
	case in.Bundle == "":
		return errors.New("the profile asks for a bundle, and the server was started without --bundle")
	case lacks("kubeadm") || lacks("kubelet") || lacks("kubectl"):
		return fmt.Errorf("the server's bundle lacks kubeadm, kubelet or kubectl in %s/bin", place)
	case !h.facts.has("containerd") && (packageSuffix(h) == "" || in.bundled(h, "packages", packageSuffix(h)) == nil):
		return fmt.Errorf("it has no containerd, and the server's bundle has no packages for it in %s/packages", place)
	}
	return nil
}

// loadPrograms installs all programs on a new host. A member gets only kubeadm, since kubelets are upgraded later, one
// at a time.
func (in installer) loadPrograms(ctx context.Context, h *host) error {
	current := h.facts["kubeadm"] == "v"+in.want.Version
	switch {
	case current && (h.member || h.facts["mark.programs"] == in.want.Version):
		return nil
	case h.member:
		return in.install(ctx, h, "kubeadm")
	}
	if err := in.install(ctx, h, "kubeadm", "kubelet", "kubectl"); err != nil {
		return err
	}
	return in.do(ctx, h, "record", remote.Values{"mark.programs": in.want.Version})
}

// install installs Kubernetes programs at the desired version, and containerd if the host has none.
func (in installer) install(ctx context.Context, h *host, programs ...string) error {
	if !in.want.Packages.Bundle {
		return in.do(ctx, h, "packages", remote.Values{
			"programs":          lines(programs...),
			"kubernetes-mirror": in.want.Packages.Kubernetes,
			"containerd-mirror": in.want.Packages.Containerd,
		})
	}
	if !h.facts.has("containerd") {
		if err := in.uploadAll(ctx, h, in.bundled(h, "packages", packageSuffix(h)), "/var/lib/slipway/packages"); err != nil {
			return err
		}
		if err := in.do(ctx, h, "uploaded-packages", nil); err != nil {
			return err
		}
	}
	if !h.member {
		if err := in.uploadAll(ctx, h, in.bundled(h, "cni", ""), "/opt/cni/bin"); err != nil {
			return err
		}
	}
	files := slices.DeleteFunc(in.bundled(h, "bin", ""), func(file string) bool {
		return h.member && !slices.Contains(programs, filepath.Base(file))
	})
	return in.uploadAll(ctx, h, files, "/usr/bin")
}

// streams is how many files go to one host at a time. sshd allows ten sessions on a connection.
const streams = 4

func (in installer) uploadAll(ctx context.Context, h *host, files []string, folder string) error {
	var uploads errgroup.Group
	uploads.SetLimit(streams)
	for _, file := range files {
		uploads.Go(func() error {
			return withFile(file, func(content io.Reader, size int64) error {
				return in.upload(ctx, h, path.Join(folder, filepath.Base(file)), content, size)
			})
		})
	}
	return uploads.Wait()
}

func (in installer) upload(ctx context.Context, h *host, to string, content io.Reader, size int64) error {
	in.Log(h.Host.Host, "uploading %s", to)
	values := remote.Values{"shared": "", "path": to, "size": strconv.FormatInt(size, 10)}
	_, err := in.scriptWithPayload(ctx, h, "upload", values, content)
	return err
}

// withFile opens a file for the duration of read.
func withFile(name string, read func(content io.Reader, size int64) error) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It is only read.
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return read(file, info.Size())
}

// load imports an image archive into the host's containerd.
func (in installer) load(ctx context.Context, h *host, file string, values remote.Values) error {
	in.Log(h.Host.Host, "loading the image in %s", filepath.Base(file))
	values["shared"] = ""
	return withFile(file, func(content io.Reader, _ int64) error {
		_, err := in.scriptWithPayload(ctx, h, "import", values, content)
		return err
	})
}

// loadImages imports the agent's image on a control plane, and the bundle's images on every host, once for each
// version.
func (in installer) loadImages(ctx context.Context, h *host) error {
	agent, err := in.Images.For(h.facts.arch())
	if err != nil {
		return err
	}
	var loads errgroup.Group
	loads.SetLimit(streams)
	files := in.bundled(h, "images", ".tar")
	if controlPlane(h) {
		files = append(in.bundled(h, "images/control-plane", ".tar"), files...)
		if !h.facts.lists("images", agent.Alias) {
			loads.Go(func() error {
				return in.load(ctx, h, agent.File, remote.Values{
					"name": agent.Name, "alias": agent.Alias, "keep": agent.Alias,
				})
			})
		}
	}
	listDigest := digest(files)
	if !in.want.Packages.Bundle || h.facts["mark.images"] == listDigest {
		return loads.Wait()
	}
	for _, file := range files {
		loads.Go(func() error {
			return in.load(ctx, h, file, remote.Values{"keep": in.want.Cluster.ImageRepository + "/"})
		})
	}
	if err := loads.Wait(); err != nil {
		return err
	}
	return in.do(ctx, h, "record", remote.Values{"mark.images": listDigest})
}

// loadRelay installs the program of the agent's image as the host's relay, if the cluster uses one.
func (in installer) loadRelay(ctx context.Context, h *host) error {
	agent, err := in.Images.For(h.facts.arch())
	if err != nil {
		return err
	}
	if !in.want.Relayed() || h.facts["mark.relay"] == agent.Alias {
		return nil
	}
	err = agent.Program(func(content io.Reader, size int64) error {
		return in.upload(ctx, h, relayProgram, content, size)
	})
	if err != nil {
		return err
	}
	return in.do(ctx, h, "record", remote.Values{"mark.relay": agent.Alias})
}

// prepare gives one host the programs, settings and images that it lacks.
func (in installer) prepare(ctx context.Context, h *host) error {
	parts := []func(context.Context, *host) error{in.loadPrograms, in.loadRelay, in.probe, in.configure, in.loadImages}
	for _, part := range parts {
		if err := part(ctx, h); err != nil {
			return err
		}
	}
	return nil
}
