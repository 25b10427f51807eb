package lab

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"testing"
)

var sharedGitea struct {
	once   sync.Once
	server *Gitea
	err    error
}

// SharedGitea returns the test program's Gitea. WithDatabases stops it.
func SharedGitea(t *testing.T) *Gitea {
	t.Helper()
	sharedGitea.once.Do(func() { sharedGitea.server, sharedGitea.err = StartGitea(context.WithoutCancel(t.Context())) })
	if sharedGitea.err != nil {
		t.Fatal(sharedGitea.err)
	}
	return sharedGitea.server
}

// SharedGiteaUser returns a new account there, whose name starts with a word.
func SharedGiteaUser(t *testing.T, word string) *GiteaUser {
	t.Helper()
	user, err := SharedGitea(t).NewUser(t.Context(), word+"-"+strings.ToLower(rand.Text()[:8]))
	if err != nil {
		t.Fatal(err)
	}
	return user
}
