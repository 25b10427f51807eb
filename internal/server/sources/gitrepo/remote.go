// Package gitrepo fetches commits from a Git server, verifies their signatures, and writes their trees to folders.
// It trusts neither the server nor the commits, and uses no git program and no settings or keys of the server's user.
//
// go-git decodes refs, packs and objects. Its transports and its storage are not used, since they read the user's files
// and put no limit on what a pack unpacks to.
package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"

	"github.com/slipway-fleet/slipway/internal/model/giturl"
)

// The limits of a repository.
const (
	// MaxBytes bounds a commit's files, and what one fetch downloads and unpacks to.
	MaxBytes = 256 << 20
	// MaxFileBytes bounds one file.
	MaxFileBytes = 100 << 20
	// MaxFiles bounds a commit's files, and also its folders.
	MaxFiles = 50_000
	// MaxHistory is how many commits deep an ancestor is looked for.
	MaxHistory = 5000

	maxRefsBytes = 32 << 20
	listTimeout  = time.Minute
	fetchTimeout = 10 * time.Minute
)

// limitError is the error of a repository that exceeds a limit.
type limitError string

func (e limitError) Error() string { return string(e) }

func exceeds(what string, limit int64) error {
	return limitError(fmt.Sprintf("%s exceeds the limit of %d MiB", what, limit>>20))
}

// Remote is a repository on a server. HTTP uses Username and Password, and SSH uses SSHKey and KnownHosts.
type Remote struct {
	URL, Username, Password, SSHKey, KnownHosts string
}

// connection is one conversation with git-upload-pack, in version 0 of the protocol. It ends with its context.
type connection interface {
	// advertisement returns the refs and capabilities. It comes first.
	advertisement(ctx context.Context) (io.Reader, error)
	// uploadPack sends a request, and returns the answer. It comes at most once.
	uploadPack(ctx context.Context, request []byte) (io.Reader, error)
	// close returns what the server has said apart from its answers.
	close() string
}

// converse connects, reads the advertisement, and runs a function. Its error has no credentials.
func (r Remote) converse(ctx context.Context, run func(connection, *packp.AdvRefs) error) error {
	c, err := r.connect(ctx)
	if err != nil {
		return r.failure(ctx, err, "")
	}
	advertised, err := readAdvertisement(ctx, c)
	if err == nil {
		err = run(c, advertised)
	}
	said := c.close()
	if err != nil {
		return r.failure(ctx, err, said)
	}
	return nil
}

func (r Remote) connect(ctx context.Context) (connection, error) {
	address, err := giturl.Parse(r.URL)
	if err != nil {
		return nil, err
	}
	if address.Scheme == "ssh" {
		return r.dialSSH(ctx, address)
	}
	return r.newHTTP(address), nil
}

// failure makes an error fit to be stored and shown, whatever the server has put into it.
func (r Remote) failure(ctx context.Context, err error, said string) error {
	const maxErrorBytes = 600
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if limit, ok := errors.AsType[limitError](err); ok {
		return limit
	}
	text := err.Error()
	if said = strings.TrimSpace(said); said != "" {
		text += "; the server says: " + said
	}
	if r.Password != "" {
		text = strings.ReplaceAll(text, r.Password, "***")
	}
	return errors.New(oneLine(text, maxErrorBytes))
}

func readAdvertisement(ctx context.Context, c connection) (*packp.AdvRefs, error) {
	answer, err := c.advertisement(ctx)
	if err != nil {
		return nil, err
	}
	advertised := packp.NewAdvRefs()
	err = advertised.Decode(&limitedReader{answer, maxRefsBytes, exceeds("the list of refs", maxRefsBytes)})
	_, isUnexpected := errors.AsType[*packp.ErrUnexpectedData](err)
	switch {
	case errors.Is(err, packp.ErrEmptyAdvRefs):
		return advertised, nil
	case isUnexpected || errors.Is(err, packp.ErrEmptyInput) || errors.Is(err, pktline.ErrInvalidPktLen):
		return nil, errors.New("the answer is no list of refs; check the repository's name, the right to read it, and that it uses SHA-1")
	}
	return advertised, err
}

// limitedReader fails, where io.LimitedReader would seem to end.
type limitedReader struct {
	io.Reader
	left int64
	err  error
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	l.left -= int64(n)
	if l.left < 0 {
		return 0, l.err
	}
	return n, err
}

// cleanText returns valid UTF-8 of at most some bytes, whose only control characters are line breaks and tabs.
func cleanText(text string, limit int) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
	return strings.TrimSpace(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}

func oneLine(text string, limit int) string {
	return strings.Join(strings.Fields(cleanText(text, limit)), " ")
}

// pasted returns a key, or a list of keys, without what editors on Windows add.
func pasted(text string) string {
	return strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n")) + "\n"
}
