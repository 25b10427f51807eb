package lab

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"

	"github.com/tidwall/gjson"
)

// GiteaUser is an account that is no administrator. Its Token has every scope, and is also a password for Git.
type GiteaUser struct {
	Name, Token string
	gitea       *Gitea
}

// NewUser makes an account.
func (g *Gitea) NewUser(ctx context.Context, name string) (*GiteaUser, error) {
	admin := &GiteaUser{Name: g.User, Token: g.Password, gitea: g}
	_, err := admin.Call(ctx, http.MethodPost, "/admin/users", map[string]any{
		"username": name, "email": name + "@example.org", "password": rand.Text(), "must_change_password": false,
	})
	if err != nil {
		return nil, err
	}
	user := &GiteaUser{Name: name, gitea: g}
	user.Token, err = user.NewToken(ctx, "all")
	return user, err
}

// NewToken returns another token of the user, with scopes such as write:issue.
func (u *GiteaUser) NewToken(ctx context.Context, scopes ...string) (string, error) {
	admin := &GiteaUser{Name: u.gitea.User, Token: u.gitea.Password, gitea: u.gitea}
	token, err := admin.Call(ctx, http.MethodPost, "/users/"+u.Name+"/tokens", map[string]any{"name": rand.Text(), "scopes": scopes})
	return token.Get("sha1").Str, err
}

// Call sends a request as the user to a path below /api/v1. A body other than nil goes as JSON.
func (u *GiteaUser) Call(ctx context.Context, method, path string, body any) (gjson.Result, error) {
	var encoded []byte
	var err error
	if body != nil {
		encoded, err = json.Marshal(body)
	}
	if err != nil {
		return gjson.Result{}, err
	}
	answer, err := u.gitea.callAs(ctx, u.Name, u.Token, method, "/api/v1"+path, encoded)
	return gjson.ParseBytes(answer), err
}
