// Package seal compresses and encrypts what is stored, and makes tokens, which are stored only as hashes.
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
	"unicode"

	"github.com/klauspost/compress/zstd"
)

// A sealed value is the format byte, the key's ID, and then AES-256-GCM's nonce and ciphertext of the zstd frame.
// The ID selects one of several keys.
const (
	format    = 1
	keyBytes  = 32
	keyIDSize = 4
)

// ErrWrongKey is the error for a value that was sealed with a key that the Box does not have.
var ErrWrongKey = errors.New("it was encrypted with another key")

// Box seals values under its first key, and opens them under any. It is safe for concurrent use.
type Box struct {
	keys         []key
	compressor   *zstd.Encoder
	decompressor *zstd.Decoder
}

type key struct {
	header []byte
	cipher cipher.AEAD
}

// NewKey returns a new key as text.
func NewKey() string {
	key := make([]byte, keyBytes)
	rand.Read(key)
	return hex.EncodeToString(key)
}

// New returns a Box for one or more keys from NewKey, separated by spaces, commas or line breaks.
func New(text string) (box *Box, err error) {
	box = &Box{}
	isSeparator := func(r rune) bool { return r == ',' || r == '\ufeff' || unicode.IsSpace(r) }
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		k, err := readKey(word)
		if err != nil {
			return nil, err
		}
		box.keys = append(box.keys, k)
	}
	if box.keys == nil {
		return nil, errNoKey
	}
	box.compressor, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false))
	if err != nil {
		return nil, fmt.Errorf("create the compressor: %w", err)
	}
	box.decompressor, err = zstd.NewReader(nil)
	if err != nil {
		return nil, fmt.Errorf("create the decompressor: %w", err)
	}
	return box, nil
}

var errNoKey = fmt.Errorf("a key is %d hex digits", 2*keyBytes)

func readKey(text string) (k key, err error) {
	secret, err := hex.DecodeString(text)
	if err != nil || len(secret) != keyBytes {
		return k, errNoKey
	}
	id := sha256.Sum256(append([]byte("slipway key id"), secret...))
	k.header = append([]byte{format}, id[:keyIDSize]...)
	block, err := aes.NewCipher(secret)
	if err != nil {
		return k, err
	}
	if k.cipher, err = cipher.NewGCMWithRandomNonce(block); err != nil {
		return k, err
	}
	return k, nil
}

// Seal encrypts a value for one place, such as a row. It opens only there, so
// whoever can write to the database cannot move secrets between clusters.
func (b *Box) Seal(place string, plain []byte) []byte {
	k := b.keys[0]
	return k.cipher.Seal(slices.Clone(k.header), nil, b.compressor.EncodeAll(plain, nil), []byte(place))
}

// Current reports whether a value is sealed under the first key.
func (b *Box) Current(sealed []byte) bool { return bytes.HasPrefix(sealed, b.keys[0].header) }

// Open decrypts a value that was sealed for the same place. The error is ErrWrongKey if the Box lacks its key.
func (b *Box) Open(place string, sealed []byte) ([]byte, error) {
	i := slices.IndexFunc(b.keys, func(k key) bool { return bytes.HasPrefix(sealed, k.header) })
	if i < 0 {
		return nil, fmt.Errorf("decrypt %s: %w", place, ErrWrongKey)
	}
	compressed, err := b.keys[i].cipher.Open(nil, nil, sealed[len(b.keys[i].header):], []byte(place))
	if err != nil {
		return nil, fmt.Errorf("decrypt %s: %w", place, err)
	}
	plain, err := b.decompressor.DecodeAll(compressed, nil)
	if err != nil {
		return nil, fmt.Errorf("decompress %s: %w", place, err)
	}
	return plain, nil
}
