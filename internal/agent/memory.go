package agent

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// The agent's memory is Secrets in its namespace: one for its state, and as
// many as it takes for the objects of its release.
const (
	stateSecret  = "slipway-agent-state"
	chunkLabel   = "slipway.dev/release"
	chunkBytes   = 900 << 10
	memoryKey    = "json.gz"
	memoryFormat = 1
)

// state is what the agent must know again after a restart.
type state struct {
	Format int `json:"format"`
	// Release comes without its groups, which are in Chunks Secrets.
	Release    v1.Release          `json:"release"`
	AcceptedAt time.Time           `json:"acceptedAt,omitzero"`
	Chunks     int                 `json:"chunks"`
	Spent      []v1.Grant          `json:"spent,omitempty"`
	Inventory  []*entry            `json:"inventory"`
	Hooks      map[string]*hookRun `json:"hooks,omitempty"`
}

// errOtherAgent tells that the state has been written by someone else since it was read.
var errOtherAgent = errors.New("another agent has written this cluster's state; run only one")

// memory reads and writes the state.
type memory struct {
	core      corev1client.CoreV1Interface
	namespace string
	// saved is the state as it was last read or written, and attempted the last write, which may have got through unanswered.
	saved, attempted json.RawMessage
	// stored names the release whose chunks are in the cluster.
	stored string
	chunks int
}

// load returns the state and its whole release, or nil in a cluster that has none.
func (m *memory) load(ctx context.Context) (*state, error) {
	secrets := m.core.Secrets(m.namespace)
	secret, err := secrets.Get(ctx, stateSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var s state
	*m = memory{core: m.core, namespace: m.namespace}
	if expand(secret.Data[memoryKey], &m.saved) != nil || json.Unmarshal(m.saved, &s) != nil || s.Format != memoryFormat {
		return nil, fmt.Errorf("the Secret %s/%s is damaged, or from a newer agent; deleting it makes the agent start afresh, and prunes nothing", m.namespace, stateSecret)
	}
	var packed []byte
	for i := range s.Chunks {
		chunk, err := secrets.Get(ctx, chunkName(s.Release.Checksum, i), metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		packed = append(packed, chunk.Data[memoryKey]...)
	}
	if expand(packed, &s.Release.Groups) == nil && s.Release.Validate() == nil {
		m.stored, m.chunks = s.Release.Checksum, s.Chunks
	}
	return &s, nil
}

// save writes what has changed. The release's chunks go first, so the state never names ones that are not there.
func (m *memory) save(ctx context.Context, s state) error {
	previous := m.stored
	if previous != s.Release.Checksum {
		if err := m.saveChunks(ctx, s.Release); err != nil {
			return err
		}
	}
	s.Format, s.Chunks, s.Release.Groups = memoryFormat, m.chunks, nil
	content, err := json.Marshal(s)
	if err != nil || bytes.Equal(content, m.saved) {
		return err
	}
	if err := m.saveState(ctx, content); err != nil {
		return err
	}
	if m.stored = s.Release.Checksum; previous == m.stored {
		return nil
	}
	return m.core.Secrets(m.namespace).DeleteCollection(ctx, metav1.DeleteOptions{},
		metav1.ListOptions{LabelSelector: fmt.Sprintf("%[1]s,%[1]s!=%s", chunkLabel, short(m.stored))})
}

// saveState writes over the state only if it is still what this agent last read or wrote.
func (m *memory) saveState(ctx context.Context, content []byte) error {
	secrets := m.core.Secrets(m.namespace)
	data := map[string][]byte{memoryKey: compress(content)}
	secret, err := secrets.Get(ctx, stateSecret, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) && m.saved != nil:
		*m = memory{core: m.core, namespace: m.namespace} // Someone has deleted it. The next save writes all again.
	case apierrors.IsNotFound(err):
		_, err = secrets.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: stateSecret}, Data: data}, metav1.CreateOptions{})
	case err == nil:
		var found json.RawMessage
		if expand(secret.Data[memoryKey], &found) == nil && !bytes.Equal(found, m.saved) && !bytes.Equal(found, m.attempted) {
			return errOtherAgent
		}
		secret.Data, m.attempted = data, content
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err == nil {
		m.saved = content
	}
	return err
}

func (m *memory) saveChunks(ctx context.Context, release v1.Release) error {
	if m.saved == nil {
		_, err := m.core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.namespace}}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetEscapeHTML(false) // The checksum covers each object's bytes.
	if err := encoder.Encode(release.Groups); err != nil {
		return err
	}
	chunks := slices.Collect(slices.Chunk(compress(content.Bytes()), chunkBytes))
	for i, chunk := range chunks {
		secret := corev1apply.Secret(chunkName(release.Checksum, i), m.namespace).
			WithLabels(map[string]string{chunkLabel: short(release.Checksum)}).WithData(map[string][]byte{memoryKey: chunk})
		if _, err := m.core.Secrets(m.namespace).Apply(ctx, secret, metav1.ApplyOptions{FieldManager: kube.Manager, Force: true}); err != nil {
			return err
		}
	}
	m.chunks = len(chunks)
	return nil
}

func short(checksum string) string { return checksum[:min(16, len(checksum))] }

func chunkName(checksum string, i int) string {
	return fmt.Sprintf("slipway-agent-release-%s-%d", short(checksum), i)
}

func compress(content []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(content) // A buffer takes all.
	_ = writer.Close()
	return packed.Bytes()
}

func expand(packed []byte, into any) error {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return json.NewDecoder(reader).Decode(into)
}
