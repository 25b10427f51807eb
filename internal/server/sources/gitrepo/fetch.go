package gitrepo

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
)

// maxHaves bounds how many commits a request offers as known.
const maxHaves = 16

// fetchRequest asks for some commits and their ancestors, to a depth.
type fetchRequest struct {
	wants []plumbing.Hash
	depth int
	// withoutFiles asks for no trees.
	withoutFiles bool
	// haves are commits whose files the server need not send.
	haves []plumbing.Hash
}

// fetch downloads commits to a depth. Beyond depth 1 it leaves out the files, if the server can send those later.
func (r *Repo) fetch(ctx context.Context, depth int, wants ...plumbing.Hash) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	return r.remote.converse(ctx, func(c connection, advertised *packp.AdvRefs) error {
		offers := advertised.Capabilities.Supports
		if !offers(capability.Shallow) {
			return errors.New("the repository is empty, or its server does not offer shallow fetches")
		}
		request := fetchRequest{wants: wants, depth: depth}
		request.withoutFiles = depth > 1 && offers(capability.Filter) && offers(capability.AllowReachableSHA1InWant)
		if !request.withoutFiles {
			request.haves = r.haves
		}
		answer, err := c.uploadPack(ctx, request.encode(advertised))
		if err != nil {
			return err
		}
		pack, err := findPack(&limitedReader{answer, MaxBytes, exceeds("the repository", MaxBytes)})
		if err != nil {
			return err
		}
		commits, err := r.store.unpack(ctx, pack)
		if err != nil {
			return err
		}
		for _, hash := range commits {
			r.hasFiles[hash] = r.hasFiles[hash] || !request.withoutFiles
		}
		return nil
	})
}

// encode puts the whole negotiation into one message.
func (f fetchRequest) encode(advertised *packp.AdvRefs) []byte {
	var message bytes.Buffer
	encoder := pktline.NewEncoder(&message)
	line := func(format string, args ...any) { _ = encoder.Encodef(format+"\n", args...) } // It is short, and in memory.
	for i, hash := range f.wants {
		if i == 0 {
			line("want %s %s", wantable(advertised, hash), f.capabilities(advertised))
		} else {
			line("want %s", wantable(advertised, hash))
		}
	}
	for _, hash := range f.haves {
		line("shallow %s", hash)
	}
	line("deepen %d", f.depth)
	if f.withoutFiles {
		line("filter tree:0")
	}
	message.Write(pktline.FlushPkt)
	for _, hash := range f.haves {
		line("have %s", hash)
	}
	line("done")
	return message.Bytes()
}

func (f fetchRequest) capabilities(advertised *packp.AdvRefs) string {
	wanted := []capability.Capability{capability.MultiACKDetailed, capability.Sideband64k, capability.OFSDelta, capability.Shallow, capability.NoProgress}
	if f.withoutFiles {
		wanted = append(wanted, capability.Filter)
	}
	if len(f.haves) > 0 {
		wanted = append(wanted, capability.ThinPack) // Without it, Git leaves out only the files of direct parents.
	}
	var names []string
	for _, each := range wanted {
		if advertised.Capabilities.Supports(each) {
			names = append(names, each.String())
		}
	}
	return strings.Join(names, " ")
}

// wantable returns the annotated tag of a commit, if it has one. Some servers send only what a ref names directly.
func wantable(advertised *packp.AdvRefs, commit plumbing.Hash) plumbing.Hash {
	for name, peeled := range advertised.Peeled {
		if peeled == commit {
			return advertised.References[name]
		}
	}
	return commit
}

// findPack skips the acknowledgements and the list of shallow commits, which follow from the pack.
func findPack(answer io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(answer)
	lines := pktline.NewScanner(buffered)
	for {
		start, err := buffered.Peek(len("0000") + 1)
		switch {
		case errors.Is(err, io.EOF):
			return nil, errors.New("the server sends no pack; it may no longer have the commit")
		case err != nil:
			return nil, fmt.Errorf("read the answer: %w", err)
		case bytes.HasPrefix(start, []byte("PACK")):
			return buffered, nil
		case slices.Contains([]sideband.Channel{sideband.PackData, sideband.ProgressMessage, sideband.ErrorMessage}, sideband.Channel(start[4])):
			return sideband.NewDemuxer(sideband.Sideband64k, buffered), nil
		case !lines.Scan():
			return nil, fmt.Errorf("the server sends no pack: %w", lines.Err())
		}
	}
}
