// Package seal compresses and encrypts what is stored.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// A sealed value is format, the key's ID, then AES-256-GCM's nonce and
// ciphertext of the zstd frame. The ID lets a later release hold several keys.
const (
	format    = 1
	keyBytes  = 32
	keyIDSize = 4
)

// ErrWrongKey tells that a value was sealed under another key.
var ErrWrongKey = errors.New("it was encrypted with another key")

// Box seals and opens values under one key. It is safe for concurrent use.
type Box struct {
	header     []byte
	cipher     cipher.AEAD
	compressor *zstd.Encoder
	expander   *zstd.Decoder
}

// NewKey returns a new key as text.
func NewKey() string {
	key := make([]byte, keyBytes)
	rand.Read(key)
	return hex.EncodeToString(key)
}

// New returns the box for a key that NewKey made.
func New(text string) (*Box, error) {
	key, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(key) != keyBytes {
		return nil, fmt.Errorf("a key is %d hex digits", 2*keyBytes)
	}
	id := sha256.Sum256(append([]byte("slipway key id"), key...))
	box := &Box{header: append([]byte{format}, id[:keyIDSize]...)}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	if box.cipher, err = cipher.NewGCMWithRandomNonce(block); err != nil {
		return nil, err
	}
	if box.compressor, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false)); err != nil {
		return nil, err
	}
	box.expander, err = zstd.NewReader(nil)
	return box, err
}

// Seal encrypts a value for one place, such as a row. It opens only there, so
// whoever can write to the database cannot move secrets between clusters.
func (b *Box) Seal(place string, plain []byte) []byte {
	return b.cipher.Seal(slices.Clone(b.header), nil, b.compressor.EncodeAll(plain, nil), []byte(place))
}

// Open is the reverse of Seal.
func (b *Box) Open(place string, sealed []byte) ([]byte, error) {
	ciphertext, ok := bytes.CutPrefix(sealed, b.header)
	if !ok {
		return nil, fmt.Errorf("decrypt %s: %w", place, ErrWrongKey)
	}
	compressed, err := b.cipher.Open(nil, nil, ciphertext, []byte(place))
	if err != nil {
		return nil, fmt.Errorf("decrypt %s: %w", place, err)
	}
	return b.expander.DecodeAll(compressed, nil)
}
