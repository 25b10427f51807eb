package agent

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/kube"
)

// The agent stores its state in Secrets in its namespace: one for the state
// itself, and as many chunks as the objects of its release need.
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
	// checksum is that of the release whose chunks are in the cluster.
	checksum string
	chunks   int
}

func (s *stateStore) secrets() corev1client.SecretInterface { return s.core.Secrets(s.namespace) }

// reset forgets what the store has read and written.
func (s *stateStore) reset() { *s = stateStore{core: s.core, namespace: s.namespace} }

// hasRelease reports whether the cluster holds the groups of the saved release, undamaged.
func (s *stateStore) hasRelease() bool { return s.checksum != "" }

// load returns the state, or nil in a cluster that has none. Its release has valid groups only if hasRelease says so.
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
	if gunzipJSON(secret.Data[dataKey], &s.saved) != nil || json.Unmarshal(s.saved, &loaded) != nil || loaded.Format != stateFormat {
		return nil, fmt.Errorf("the Secret %s/%s is damaged, or from a newer agent; "+
			"deleting it makes the agent start afresh, and prunes nothing", s.namespace, stateSecret)
	}
	packed, err := s.loadChunks(ctx, loaded.Release.Checksum, loaded.Chunks)
	if err != nil {
		return nil, err
	}
	if gunzipJSON(packed, &loaded.Release.Groups) == nil && loaded.Release.Validate() == nil {
		s.checksum = loaded.Release.Checksum
		s.chunks = loaded.Chunks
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

// save writes what has changed. The release's chunks go first, so the state never names chunks that do not exist.
func (s *stateStore) save(ctx context.Context, next state) error {
	isNewRelease := s.checksum != next.Release.Checksum
	if isNewRelease {
		if err := s.saveChunks(ctx, next.Release); err != nil {
			return err
		}
	}
	next.Format = stateFormat
	next.Chunks = s.chunks
	next.Release.Groups = nil
	content, err := json.Marshal(next)
	if err != nil {
		return fmt.Errorf("encode the state: %w", err)
	}
	if bytes.Equal(content, s.saved) {
		return nil
	}
	if err := s.saveState(ctx, content); err != nil {
		return err
	}
	s.saved = content
	s.checksum = next.Release.Checksum
	if isNewRelease {
		return s.deleteOldChunks(ctx)
	}
	return nil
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

func (s *stateStore) saveChunks(ctx context.Context, release v1.Release) error {
	if s.saved == nil { // An agent that runs outside its cluster has no namespace there yet.
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}
		_, err := s.core.Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("create the namespace: %w", err)
		}
	}
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetEscapeHTML(false) // The checksum covers each object's bytes.
	if err := encoder.Encode(release.Groups); err != nil {
		return fmt.Errorf("encode the release: %w", err)
	}
	chunks := slices.Collect(slices.Chunk(gzipBytes(content.Bytes()), chunkBytes))
	for i, chunk := range chunks {
		name := chunkName(release.Checksum, i)
		secret := corev1apply.Secret(name, s.namespace).
			WithLabels(map[string]string{chunkLabel: shortHash(release.Checksum)}).
			WithData(map[string][]byte{dataKey: chunk})
		if _, err := s.secrets().Apply(ctx, secret, metav1.ApplyOptions{FieldManager: kube.Manager, Force: true}); err != nil {
			return fmt.Errorf("write the Secret %s: %w", name, err)
		}
	}
	s.chunks = len(chunks)
	return nil
}

func (s *stateStore) deleteOldChunks(ctx context.Context) error {
	others := metav1.ListOptions{LabelSelector: fmt.Sprintf("%[1]s,%[1]s!=%s", chunkLabel, shortHash(s.checksum))}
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
