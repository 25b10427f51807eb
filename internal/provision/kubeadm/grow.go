package kubeadm

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-fleet/slipway/internal/model/document"
	"github.com/slipway-fleet/slipway/internal/provision/remote"
)

// prepareAndFound gives every host its programs, settings and images. In a new cluster the first control plane starts as
// soon as it has its own. A bundle goes to that one first, since all share the server's network and the others have time to spare.
func (r *run) prepareAndFound(ctx context.Context) error {
	hosts, founder := r.pick(staying), r.pick(staying, controlPlane)[0]
	prepare := func(h *host) error { return r.Step("prepare "+h.String(), func() error { return r.prepare(ctx, h) }) }
	if r.built != nil {
		var careful []*host
		if !document.Same(r.built.HostSettings(), r.want.HostSettings()) { // A bad one is to stop at the first member.
			careful, hosts = r.pick(staying, member), r.pick(staying, not(member))
		}
		err := r.inTurn("apply the new settings to %s", careful, func(h *host) error {
			err := r.prepare(ctx, h)
			if err == nil {
				_, _, err = r.nodes(ctx)
			}
			return err
		})
		if err != nil {
			return err
		}
		return together(hosts, prepare)
	}
	prepareFounder := sync.OnceValue(func() error { return prepare(founder) })
	if r.want.Packages.Bundle {
		if err := prepareFounder(); err != nil {
			return err
		}
	}
	others := slices.DeleteFunc(hosts, func(h *host) bool { return h == founder })
	return together(append([]*host{founder}, others...), func(h *host) error {
		if h != founder {
			return prepare(h)
		}
		if err := prepareFounder(); err != nil {
			return err
		}
		return r.Step("start the control plane on "+h.String(), func() error { return r.found(ctx, h) })
	})
}

func (r *run) prepare(ctx context.Context, h *host) (err error) {
	parts := []func(context.Context, *host) error{r.loadPrograms, r.loadRelay, r.probe, r.configure, r.loadImages}
	for i := 0; i < len(parts) && err == nil; i++ {
		err = parts[i](ctx, h)
	}
	return err
}

// newBootstrapToken has kubeadm's form: six characters, a dot and sixteen.
func newBootstrapToken() string {
	text := strings.ToLower(rand.Text())
	return text[:6] + "." + text[6:22]
}

func (r *run) found(ctx context.Context, h *host) error {
	if err := r.save(ctx, func() { r.state.Founding = r.want }); err != nil {
		return err
	}
	unused, values := newBootstrapToken(), r.marksOfMember(h)
	r.Hide(unused)
	values["kubeadm.yaml"] = r.initConfig(h, r.want.Version, object{"bootstrapTokens": []object{{"token": unused, "ttl": "1m"}}})
	if err := r.enter(ctx, h, "init", values); err != nil {
		return err
	}
	return r.save(ctx, func() {
		r.built, r.state.Founding, r.state.Published, r.state.Sandbox = r.want, nil, r.publishedMark(), h.facts["pause"]
		r.noteCredentials(h)
	})
}

// enter runs the script that makes a host a member.
func (r *run) enter(ctx context.Context, h *host, script string, values remote.Values) error {
	h.Known = true
	if err := r.save(ctx, func() { r.state.Nodes[h.Host.Host] = h.node }); err != nil {
		return err
	}
	if err := r.do(ctx, h, script, values); err != nil {
		return err
	}
	h.member = true
	return r.probe(ctx, h)
}

// joinNodes joins the workers together, and meanwhile the control planes one at a time, as etcd takes them.
func (r *run) joinNodes(ctx context.Context) error {
	joining, leader := r.pick(staying, not(member)), r.leader()
	if len(joining) == 0 {
		return nil
	}
	planes, workers := r.pick(staying, not(member), controlPlane), r.pick(staying, not(member), not(controlPlane))
	token, key := newBootstrapToken(), make([]byte, 32)
	rand.Read(key)
	r.Hide(token, hex.EncodeToString(key))
	var discovery string
	err := r.Step("let hosts join", func() (err error) {
		for i := 0; i < len(joining) && err == nil; i++ {
			err = r.forget(ctx, joining[i])
		}
		values := remote.Values{"token": token}
		if len(planes) > 0 {
			values["kubeadm.yaml"] = r.initConfig(leader, r.want.Version, object{"certificateKey": hex.EncodeToString(key)})
		}
		if err == nil {
			discovery, err = discoveryFile(leader.facts["kubeconfig"], token)
		}
		if err != nil {
			return err
		}
		return r.do(ctx, leader, "invite", values)
	})
	if err != nil {
		return err
	}
	join := func(h *host) error {
		more := object{"discovery": object{"file": object{"kubeConfigPath": "/run/slipway-discovery.conf"}, "tlsBootstrapToken": token}}
		if controlPlane(h) {
			more["controlPlane"] = object{"localAPIEndpoint": object{"advertiseAddress": h.Address}, "certificateKey": hex.EncodeToString(key)}
		}
		values := remote.Values{"discovery.conf": discovery, "kubeadm.yaml": yamlOf(r.registration(h, "JoinConfiguration", r.want.Join, more))}
		maps.Copy(values, r.marksOfMember(h))
		return r.enter(ctx, h, "join", values)
	}
	joined := make(chan error)
	go func() { joined <- r.inTurn("join %s to the control plane", planes, join) }()
	err = together(workers, func(h *host) error { return r.inTurn("join %s as a worker", []*host{h}, join) })
	if err = errors.Join(err, <-joined); ctx.Err() != nil {
		return err
	}
	return errors.Join(err, r.do(ctx, leader, "uninvite", remote.Values{"token": token}))
}

// discoveryFile tells a host of the cluster's endpoint and CA. That came over SSH, so the host need not wait for the cluster to sign it.
func discoveryFile(adminConfig, token string) (string, error) {
	config, err := clientcmd.Load([]byte(adminConfig))
	if err != nil {
		return "", fmt.Errorf("read admin.conf: %w", err)
	}
	for user := range config.AuthInfos {
		config.AuthInfos[user] = &api.AuthInfo{Token: token}
	}
	text, err := clientcmd.Write(*config)
	return string(text), err
}

// startAgent installs the agent, or brings it up to this server's. Joining goes on meanwhile, and so does its work on the network plugin.
func (r *run) startAgent(ctx context.Context) error {
	_, present, err := r.nodes(ctx)
	if err != nil {
		return err
	}
	token, err := r.AgentToken(ctx, r.state.AgentToken, "")
	if err != nil {
		return err
	}
	r.Hide(token.Token)
	var taints []string
	for _, h := range r.hosts {
		for i := 0; i < len(h.Taints) && controlPlane(h) && staying(h); i++ {
			taints = append(taints, h.Taints[i].Key)
		}
	}
	agent, err := r.Images.For(r.pick(staying)[0].facts.arch())
	if err != nil {
		return err
	}
	manifests, err := r.Agent(*token, agent.Alias, r.want.Endpoint(), taints)
	if err != nil || present && digest(manifests) == r.state.Agent {
		return err
	}
	return r.Step("start the agent", func() error {
		if err := r.save(ctx, func() { r.state.AgentToken = token.Token }); err != nil {
			return err
		}
		if err := r.do(ctx, r.leader(), "apply", remote.Values{"manifests": yamlOf(manifests...)}); err != nil {
			return err
		}
		return r.save(ctx, func() { r.state.Agent = digest(manifests) })
	})
}

// conclude waits for the agent, and notes that the machines are as released, but for those that were skipped.
func (r *run) conclude(ctx context.Context) error {
	if err := r.Step("wait for the agent's pod", func() error { return r.do(ctx, r.leader(), "await-agent", nil) }); err != nil {
		return err
	}
	for _, h := range r.hosts {
		if staying(h) && h.remote == nil {
			r.Findings = append(r.Findings, "look at host "+h.String()+", which was skipped")
		}
	}
	return r.save(ctx, func() {
		r.built = r.want
		r.noteCredentials(r.pick(staying, member, controlPlane)...)
	})
}
