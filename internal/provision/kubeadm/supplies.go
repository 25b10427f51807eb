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

const relayProgram = "/usr/local/libexec/slipway-relay"

// bundled returns the files in a folder of the bundle that is for a host.
func (r *run) bundled(h *host, folder, suffix string) (files []string) {
	dir := filepath.Join(r.Bundle, "v"+r.want.Version, h.facts.arch(), folder)
	entries, _ := os.ReadDir(dir) // Most folders may be left out, and checkSupplies asks for the others.
	for _, entry := range entries {
		if !entry.IsDir() && strings.HasSuffix(entry.Name(), suffix) && !strings.HasPrefix(entry.Name(), ".") {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files
}

// packageSuffix returns that of the host's family, or "" if the driver does not know it.
func packageSuffix(h *host) string {
	switch family := func(name string) bool { return h.facts.lists("os", name) }; {
	case family("debian") || family("ubuntu"):
		return ".deb"
	case family("rhel") || family("fedora") || family("centos"):
		return ".rpm"
	}
	return ""
}

// checkSupplies finds out if there is all that a host is to be given.
func (r *run) checkSupplies(h *host) error {
	if _, err := r.Images.For(h.facts.arch()); err != nil {
		return err
	}
	place := path.Join("v"+r.want.Version, h.facts.arch())
	switch needsPrograms := !h.member || r.outdated(h); {
	case !needsPrograms:
	case !r.want.Packages.Bundle && packageSuffix(h) == "":
		return fmt.Errorf("its system (%s) is of neither the Debian nor the RHEL family, so it needs a bundle", h.facts["os"])
	case !r.want.Packages.Bundle:
	case r.Bundle == "":
		return errors.New("the profile asks for a bundle, and the server was started without --bundle")
	case len(r.bundled(h, "bin", "kubeadm"))*len(r.bundled(h, "bin", "kubelet"))*len(r.bundled(h, "bin", "kubectl")) == 0:
		return fmt.Errorf("the server's bundle lacks kubeadm, kubelet or kubectl in %s/bin", place)
	case !h.facts.has("containerd") && (packageSuffix(h) == "" || r.bundled(h, "packages", packageSuffix(h)) == nil):
		return fmt.Errorf("it has no containerd, and the server's bundle has no packages for it in %s/packages", place)
	}
	return nil
}

// loadPrograms gives a new host all programs. A member gets only kubeadm, since its kubelet must wait for its turn.
func (r *run) loadPrograms(ctx context.Context, h *host) error {
	switch current := h.facts["kubeadm"] == "v"+r.want.Version; {
	case current && (h.member || h.facts["mark.programs"] == r.want.Version):
		return nil
	case h.member:
		return r.install(ctx, h, "kubeadm")
	}
	if err := r.install(ctx, h, "kubeadm", "kubelet", "kubectl"); err != nil {
		return err
	}
	return r.do(ctx, h, "record", remote.Values{"mark.programs": r.want.Version})
}

// install gives a host some of Kubernetes' programs at the version that is wanted, and containerd if it has none.
func (r *run) install(ctx context.Context, h *host, programs ...string) error {
	if p := r.want.Packages; !p.Bundle {
		return r.do(ctx, h, "packages", remote.Values{"programs": lines(programs...), "kubernetes-mirror": p.Kubernetes, "containerd-mirror": p.Containerd})
	}
	if !h.facts.has("containerd") {
		if err := r.uploadAll(ctx, h, r.bundled(h, "packages", packageSuffix(h)), "/var/lib/slipway/packages"); err != nil {
			return err
		}
		if err := r.do(ctx, h, "uploaded-packages", nil); err != nil {
			return err
		}
	}
	if !h.member {
		if err := r.uploadAll(ctx, h, r.bundled(h, "cni", ""), "/opt/cni/bin"); err != nil {
			return err
		}
	}
	return r.uploadAll(ctx, h, slices.DeleteFunc(r.bundled(h, "bin", ""), func(file string) bool {
		return h.member && !slices.Contains(programs, filepath.Base(file))
	}), "/usr/bin")
}

// streams is how many files go to one host at a time. sshd allows a connection ten.
const streams = 4

func (r *run) uploadAll(ctx context.Context, h *host, files []string, folder string) error {
	var uploads errgroup.Group
	uploads.SetLimit(streams)
	for _, file := range files {
		uploads.Go(func() error {
			return reading(file, func(content io.Reader, size int64) error {
				return r.upload(ctx, h, path.Join(folder, filepath.Base(file)), content, size)
			})
		})
	}
	return uploads.Wait()
}

func (r *run) upload(ctx context.Context, h *host, to string, content io.Reader, size int64) error {
	r.Log(h.Host.Host, "uploading %s", to)
	_, err := r.feed(ctx, h, "upload", remote.Values{"shared": "", "path": to, "size": strconv.FormatInt(size, 10)}, content)
	return err
}

func reading(name string, read func(content io.Reader, size int64) error) error {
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

func (r *run) load(ctx context.Context, h *host, file string, values remote.Values) error {
	r.Log(h.Host.Host, "loading the image in %s", filepath.Base(file))
	values["shared"] = ""
	return reading(file, func(content io.Reader, _ int64) error {
		_, err := r.feed(ctx, h, "import", values, content)
		return err
	})
}

// loadImages gives a control plane the agent's image, and any host the bundle's, once for each version.
func (r *run) loadImages(ctx context.Context, h *host) error {
	agent, err := r.Images.For(h.facts.arch())
	if err != nil {
		return err
	}
	var loads errgroup.Group
	loads.SetLimit(streams)
	files := r.bundled(h, "images", ".tar")
	if controlPlane(h) {
		if files = append(r.bundled(h, "images/control-plane", ".tar"), files...); !h.facts.lists("images", agent.Alias) {
			loads.Go(func() error {
				return r.load(ctx, h, agent.File, remote.Values{"name": agent.Name, "alias": agent.Alias, "keep": agent.Alias})
			})
		}
	}
	mark := digest(files)
	if !r.want.Packages.Bundle || h.facts["mark.images"] == mark {
		return loads.Wait()
	}
	for _, file := range files {
		loads.Go(func() error { return r.load(ctx, h, file, remote.Values{"keep": r.want.Cluster.ImageRepository + "/"}) })
	}
	if err := loads.Wait(); err != nil {
		return err
	}
	return r.do(ctx, h, "record", remote.Values{"mark.images": mark})
}

// loadRelay gives a host the program in the agent's image.
func (r *run) loadRelay(ctx context.Context, h *host) error {
	agent, err := r.Images.For(h.facts.arch())
	if err != nil || !r.want.Relayed() || h.facts["mark.relay"] == agent.Alias {
		return err
	}
	if err := agent.Program(func(content io.Reader, size int64) error { return r.upload(ctx, h, relayProgram, content, size) }); err != nil {
		return err
	}
	return r.do(ctx, h, "record", remote.Values{"mark.relay": agent.Alias})
}
