package lab

import (
	"context"
	"os"
	"path/filepath"
)

// Tofu returns the path of OpenTofu.
func Tofu(ctx context.Context) (string, error) {
	dir, err := Conda(ctx, "opentofu-1.11", "opentofu=1.11")
	return filepath.Join(dir, "tofu"), err
}

// Provider returns a folder that is a mirror of one of OpenTofu's providers, at a version.
func Provider(ctx context.Context, name, version string) (string, error) {
	return cached("provider-"+name+"-"+version, func(dir string) (string, error) {
		if err := install(ctx, dir, "--no-deps", "terraform-provider-"+name+"="+version); err != nil {
			return "", err
		}
		mirror := filepath.Join(dir, "plugins") // The package files it under Terraform's registry.
		return mirror, os.Rename(filepath.Join(mirror, "registry.terraform.io"), filepath.Join(mirror, "registry.opentofu.org"))
	})
}

// TofuFlags returns those with which a server runs OpenTofu with the local and null providers, and reaches for no other.
func TofuFlags(ctx context.Context) ([]string, error) {
	program, err := Tofu(ctx)
	flags := []string{"--tofu", program}
	for _, provider := range [][2]string{{"local", "2.9.0"}, {"null", "3.3.0"}} {
		var mirror string
		if err == nil {
			mirror, err = Provider(ctx, provider[0], provider[1])
		}
		flags = append(flags, "--tofu-mirror", mirror)
	}
	return flags, err
}
