package agent

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// The agent stores its state in Secrets in its namespace: one for the state
// itself, and as many chunks as the objects of its releases need.
const (
	stateSecret = "slipway-agent-state"
	chunkLabel  = "slipway.dev/release"
	chunkBytes  = 900 << 10
	dataKey     = "json.gz"
)

// errOtherAgent means that someone else has written the state since it was read.
var errOtherAgent = errors.New("another agent has written this cluster's state; run only one")

// stateStore reads and writes the state.
type stateStore struct {
	core      corev1client.CoreV1Interface
	namespace string
	// saved is the state as it was last read or written.
	// attempted is the last write, which may have succeeded even if its answer was lost.
	saved, attempted json.RawMessage
	// chunks counts those that are in the cluster, undamaged, by the checksums of their releases.
	chunks map[string]int
}

func (s *stateStore) secrets() corev1client.SecretInterface { return s.core.Secrets(s.namespace) }

// reset forgets what the store has read and written.
func (s *stateStore) reset() { *s = stateStore{core: s.core, namespace: s.namespace} }

// load returns the state, or nil in a cluster that has none. Its groups are valid only if it is whole.
func (s *stateStore) load(ctx context.Context) (*state, error) {
	secret, err := s.secrets().Get(ctx, stateSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the Secret %s/%s: %w", s.namespace, stateSecret, err)
	}
	s.reset()
	var loaded state
	readable := gunzipJSON(secret.Data[dataKey], &s.saved) == nil && json.Unmarshal(s.saved, &loaded) == nil
	if !readable || loaded.Format != formatPlain && loaded.Format != formatAddons {
		return nil, fmt.Errorf("the Secret %s/%s is damaged, or from a newer agent; "+
			"deleting it makes the agent start afresh, and prunes nothing", s.namespace, stateSecret)
	}
	s.chunks = map[string]int{}
	for _, part := range loaded.parts() {
		packed, err := s.loadChunks(ctx, part.Release.Checksum, part.Chunks)
		if err != nil {
			return nil, err
		}
		if gunzipJSON(packed, &part.Release.Groups) == nil && part.isWhole() {
			s.chunks[part.Release.Checksum] = part.Chunks
		}
	}
	return &loaded, nil
}

// loadChunks skips a chunk that is missing. The release then fails its check, and is fetched again.
func (s *stateStore) loadChunks(ctx context.Context, checksum string, count int) ([]byte, error) {
	var packed []byte
	for i := range count {
		name := chunkName(checksum, i)
		chunk, err := s.secrets().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read the Secret %s/%s: %w", s.namespace, name, err)
		}
		packed = append(packed, chunk.Data[dataKey]...)
	}
	return packed, nil
}

// save writes what has changed. The chunks go first, so the state never names chunks that do not exist.
func (s *stateStore) save(ctx context.Context, next state) error {
	if s.saved == nil { // An agent that runs outside its cluster has no namespace there yet.
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}
		_, err := s.core.Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("create the namespace: %w", err)
		}
	}

	chunks := map[string]int{}
	for _, part := range next.parts() {
		count, err := s.saveChunks(ctx, part.Release)
		if err != nil {
			return err
		}
		chunks[part.Release.Checksum] = count
		part.Chunks = count
		part.Release.Groups = nil
	}

	next.Format = formatPlain
	if len(next.Addons)+len(next.Moves) > 0 {
		next.Format = formatAddons
	}
	content, err := json.Marshal(next)
	if err != nil {
		return fmt.Errorf("encode the state: %w", err)
	}
	if !bytes.Equal(content, s.saved) {
		if err := s.saveState(ctx, content); err != nil {
			return err
		}
		s.saved = content
	}

	if maps.Equal(chunks, s.chunks) {
		return nil
	}
	s.chunks = chunks
	return s.deleteOldChunks(ctx)
}

// saveState overwrites the state only if that is still what this agent last read or wrote.
func (s *stateStore) saveState(ctx context.Context, content []byte) error {
	data := map[string][]byte{dataKey: gzipBytes(content)}
	secret, err := s.secrets().Get(ctx, stateSecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) && s.saved == nil {
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: stateSecret}, Data: data}
		if _, err := s.secrets().Create(ctx, secret, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("create the Secret %s: %w", stateSecret, err)
		}
		return nil
	}
	if apierrors.IsNotFound(err) {
		s.reset() // Someone has deleted it. The next save writes everything again.
	}
	if err != nil {
		return fmt.Errorf("read the Secret %s: %w", stateSecret, err)
	}
	var found json.RawMessage
	if gunzipJSON(secret.Data[dataKey], &found) == nil && !bytes.Equal(found, s.saved) && !bytes.Equal(found, s.attempted) {
		return errOtherAgent
	}
	secret.Data = data
	s.attempted = content
	if _, err := s.secrets().Update(ctx, secret, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("update the Secret %s: %w", stateSecret, err)
	}
	return nil
}

// saveChunks writes the groups of a release unless the cluster has them, and returns how many chunks they take.
func (s *stateStore) saveChunks(ctx context.Context, release v1.Release) (int, error) {
	if count, found := s.chunks[release.Checksum]; found || len(release.Groups) == 0 {
		return count, nil
	}

	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetEscapeHTML(false) // The checksum covers each object's bytes.
	if err := encoder.Encode(release.Groups); err != nil {
		return 0, fmt.Errorf("encode the release: %w", err)
	}
	chunks := slices.Collect(slices.Chunk(gzipBytes(content.Bytes()), chunkBytes))
	for i, chunk := range chunks {
		name := chunkName(release.Checksum, i)
		secret := corev1apply.Secret(name, s.namespace).
			WithLabels(map[string]string{chunkLabel: shortHash(release.Checksum)}).
			WithData(map[string][]byte{dataKey: chunk})
		if _, err := s.secrets().Apply(ctx, secret, metav1.ApplyOptions{FieldManager: kube.Manager, Force: true}); err != nil {
			return 0, fmt.Errorf("write the Secret %s: %w", name, err)
		}
	}
	return len(chunks), nil
}

func (s *stateStore) deleteOldChunks(ctx context.Context) error {
	var current []string
	for checksum := range s.chunks {
		current = append(current, shortHash(checksum))
	}
	others := metav1.ListOptions{LabelSelector: fmt.Sprintf("%[1]s,%[1]s notin (%s)", chunkLabel, strings.Join(current, ","))}
	if err := s.secrets().DeleteCollection(ctx, metav1.DeleteOptions{}, others); err != nil {
		return fmt.Errorf("delete the Secrets of earlier releases: %w", err)
	}
	return nil
}

func shortHash(hash string) string { return hash[:min(16, len(hash))] }

func chunkName(checksum string, i int) string {
	return fmt.Sprintf("slipway-agent-release-%s-%d", shortHash(checksum), i)
}

func gzipBytes(content []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(content) // Writing to a buffer does not fail.
	_ = writer.Close()
	return packed.Bytes()
}

func gunzipJSON(packed []byte, into any) error {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	return json.NewDecoder(reader).Decode(into)
}
