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

// builder creates the cluster, adds nodes to it, and installs the agent.
type builder struct {
	*run
	installer installer
	remover   remover
}

// prepareAndInit gives every host its programs, settings and images. In a new cluster it also starts the first
// control plane, as soon as that host is prepared.
func (b builder) prepareAndInit(ctx context.Context) error {
	if b.built != nil {
		return b.prepareExisting(ctx)
	}
	hosts := b.pick(staying)
	first := b.pick(staying, controlPlane)[0]
	prepare := func(h *host) error { return b.prepareStep(ctx, h) }
	prepareFirst := sync.OnceValue(func() error { return prepare(first) })
	// A bundle goes to the first control plane first: all hosts share the server's network, and the others can wait.
	if b.want.Packages.Bundle {
		if err := prepareFirst(); err != nil {
			return err
		}
	}
	others := slices.DeleteFunc(hosts, func(h *host) bool { return h == first })
	return concurrently(append([]*host{first}, others...), func(h *host) error {
		if h != first {
			return prepare(h)
		}
		if err := prepareFirst(); err != nil {
			return err
		}
		return b.Step("start the control plane on "+h.String(), func() error { return b.initControlPlane(ctx, h) })
	})
}

// prepareExisting prepares the hosts of a running cluster. Changed settings go to one member at a time, so that a bad
// setting breaks only the first.
func (b builder) prepareExisting(ctx context.Context) error {
	var serial []*host
	concurrent := b.pick(staying)
	if !document.Same(b.built.HostSettings(), b.want.HostSettings()) {
		serial = b.pick(staying, member)
		concurrent = b.pick(staying, not(member))
	}
	err := b.sequentially("apply the new settings to %s", serial, func(h *host) error {
		if err := b.installer.prepare(ctx, h); err != nil {
			return err
		}
		_, _, err := b.nodes(ctx) // The API must still answer.
		return err
	})
	if err != nil {
		return err
	}
	return concurrently(concurrent, func(h *host) error { return b.prepareStep(ctx, h) })
}

func (b builder) prepareStep(ctx context.Context, h *host) error {
	return b.Step("prepare "+h.String(), func() error { return b.installer.prepare(ctx, h) })
}

// newBootstrapToken returns a random token in kubeadm's format: six characters, a dot and sixteen more.
func newBootstrapToken() string {
	text := strings.ToLower(rand.Text())
	return text[:6] + "." + text[6:22]
}

// initControlPlane runs kubeadm init on the first control plane.
func (b builder) initControlPlane(ctx context.Context, h *host) error {
	if err := b.save(ctx, func() { b.state.Founding = b.want.Blueprint }); err != nil {
		return err
	}
	unused := newBootstrapToken()
	b.Hide(unused)
	values := b.want.memberRecords(h)
	tokens := object{"bootstrapTokens": []object{{"token": unused, "ttl": "1m"}}}
	values["kubeadm.yaml"] = b.want.initConfig(h, b.want.Version, tokens)
	if err := b.addMember(ctx, h, "init", values); err != nil {
		return err
	}
	return b.save(ctx, func() {
		b.built = b.want.Blueprint
		b.state.Founding = nil
		b.state.Published = b.want.publishedDigest()
		b.state.Sandbox = h.facts["pause"]
		b.recordCredentials(h)
	})
}

// addMember runs the script that makes a host a member. It first saves that the cluster may know the host.
func (b builder) addMember(ctx context.Context, h *host, script string, values remote.Values) error {
	h.Known = true
	if err := b.save(ctx, func() { b.state.Nodes[h.Host.Host] = h.node }); err != nil {
		return err
	}
	if err := b.do(ctx, h, script, values); err != nil {
		return err
	}
	h.member = true
	return b.probe(ctx, h)
}

// joinNodes joins the workers concurrently. Meanwhile it joins the control planes one at a time, as etcd requires.
func (b builder) joinNodes(ctx context.Context) error {
	joining := b.pick(staying, not(member))
	leader := b.leader()
	if len(joining) == 0 {
		return nil
	}
	planes := filter(joining, controlPlane)
	workers := filter(joining, not(controlPlane))
	token := newBootstrapToken()
	key := make([]byte, 32)
	rand.Read(key)
	b.Hide(token, hex.EncodeToString(key))
	var discovery string
	err := b.Step("let hosts join", func() (err error) {
		for _, h := range joining {
			if err := b.remover.deregister(ctx, h); err != nil {
				return err
			}
		}
		values := remote.Values{"token": token}
		if len(planes) > 0 {
			values["kubeadm.yaml"] = b.want.initConfig(leader, b.want.Version,
				object{"certificateKey": hex.EncodeToString(key)})
		}
		discovery, err = discoveryFile(leader.facts["kubeconfig"], token)
		if err != nil {
			return err
		}
		return b.do(ctx, leader, "invite", values)
	})
	if err != nil {
		return err
	}
	join := func(h *host) error {
		more := object{"discovery": object{
			"file":              object{"kubeConfigPath": "/run/slipway-discovery.conf"},
			"tlsBootstrapToken": token,
		}}
		if controlPlane(h) {
			more["controlPlane"] = object{
				"localAPIEndpoint": object{"advertiseAddress": h.Address},
				"certificateKey":   hex.EncodeToString(key),
			}
		}
		values := remote.Values{
			"discovery.conf": discovery,
			"kubeadm.yaml":   yamlOf(b.want.registration(h, "JoinConfiguration", b.want.Join, more)),
		}
		maps.Copy(values, b.want.memberRecords(h))
		return b.addMember(ctx, h, "join", values)
	}
	joined := make(chan error)
	go func() { joined <- b.sequentially("join %s to the control plane", planes, join) }()
	workersErr := concurrently(workers, func(h *host) error {
		return b.sequentially("join %s as a worker", []*host{h}, join)
	})
	planesErr := <-joined
	if ctx.Err() != nil {
		return errors.Join(workersErr, planesErr)
	}
	revokeErr := b.do(ctx, leader, "uninvite", remote.Values{"token": token}) // Also after a failed join.
	return errors.Join(workersErr, planesErr, revokeErr)
}

// discoveryFile returns a kubeconfig with the cluster's endpoint and CA. Those came over SSH, so the host need not wait
// for the cluster to sign them.
func discoveryFile(adminConfig, token string) (string, error) {
	config, err := clientcmd.Load([]byte(adminConfig))
	if err != nil {
		return "", fmt.Errorf("read admin.conf: %w", err)
	}
	for user := range config.AuthInfos {
		config.AuthInfos[user] = &api.AuthInfo{Token: token}
	}
	text, err := clientcmd.Write(*config)
	if err != nil {
		return "", fmt.Errorf("encode the discovery file: %w", err)
	}
	return string(text), nil
}

// startAgent installs the agent, or upgrades it to this server's version. It does not wait, so the agent installs the
// network plugin while nodes join.
func (b builder) startAgent(ctx context.Context) error {
	_, present, err := b.nodes(ctx)
	if err != nil {
		return err
	}
	token, err := b.AgentToken(ctx, b.state.AgentToken, "")
	if err != nil {
		return err
	}
	b.Hide(token.Token)
	var taints []string
	for _, h := range filter(b.hosts, controlPlane, staying) {
		for _, taint := range h.Taints {
			taints = append(taints, taint.Key)
		}
	}
	agent, err := b.Images.For(b.pick(staying)[0].facts.arch())
	if err != nil {
		return err
	}
	manifests, err := b.Agent(*token, agent.Alias, b.want.Endpoint(), taints)
	if err != nil {
		return err
	}
	if present && digest(manifests) == b.state.Agent {
		return nil
	}
	return b.Step("start the agent", func() error {
		if err := b.save(ctx, func() { b.state.AgentToken = token.Token }); err != nil {
			return err
		}
		if err := b.do(ctx, b.leader(), "apply", remote.Values{"manifests": yamlOf(manifests...)}); err != nil {
			return err
		}
		return b.save(ctx, func() { b.state.Agent = digest(manifests) })
	})
}

// finish waits for the agent's pod, and records the release as built. Each skipped host becomes a finding.
func (b builder) finish(ctx context.Context) error {
	err := b.Step("wait for the agent's pod", func() error { return b.do(ctx, b.leader(), "await-agent", nil) })
	if err != nil {
		return err
	}
	for _, h := range b.hosts {
		if staying(h) && h.remote == nil {
			b.Findings = append(b.Findings, "look at host "+h.String()+", which was skipped")
		}
	}
	return b.save(ctx, func() {
		b.built = b.want.Blueprint
		b.recordCredentials(b.pick(staying, member, controlPlane)...)
	})
}

// claimHosts writes the ownership record to each host. It saves the hosts first, so that a destroy finds them even
// after a crash.
func (b builder) claimHosts(ctx context.Context) error {
	err := b.save(ctx, func() {
		b.state.StandardCNI = b.installer.needsStandardCNI()
		for _, h := range b.pick(staying) {
			// A host that returns after it was removed while offline is reset, like one whose join has failed.
			h.Known = h.Known || b.owns(h) && h.facts.has("node")
			if !h.member || b.state.Nodes[h.Host.Host].Name == "" {
				b.state.Nodes[h.Host.Host] = h.node
			}
		}
	})
	if err != nil {
		return err
	}
	return concurrently(b.pick(staying, not(b.owns)), func(h *host) error {
		if err := b.do(ctx, h, "claim", remote.Values{"owner": b.owner()}); err != nil {
			return fmt.Errorf("claim host %s: %w", h, err)
		}
		h.facts["owner"] = b.owner()
		return nil
	})
}
