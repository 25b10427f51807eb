package sops

// With several key groups, each holds a share of the data key, by Shamir's scheme in the field of AES.
// A share is the value of one polynomial for each byte of the key, and then the point at which they were taken.

// combine returns the key, by Lagrange's interpolation at zero. Wrong shares give a wrong key, which opens nothing.
func combine(shares [][]byte) []byte {
	const keyBytes = 32
	for _, share := range shares {
		if len(share) != keyBytes+1 {
			return nil
		}
	}
	key := make([]byte, keyBytes)
	for i, share := range shares {
		weight := byte(1)
		for j, other := range shares {
			if i != j {
				weight = multiply(weight, multiply(other[keyBytes], invert(other[keyBytes]^share[keyBytes])))
			}
		}
		for k := range key {
			key[k] ^= multiply(share[k], weight)
		}
	}
	return key
}

// multiply takes the same time for all operands.
func multiply(a, b byte) (product byte) {
	const modulus = 0x1b
	for range 8 {
		product ^= a * (b & 1)
		a = a<<1 ^ modulus*(a>>7)
		b >>= 1
	}
	return product
}

// invert returns a to the power of 254.
func invert(a byte) byte {
	inverse := byte(1)
	for range 7 {
		a = multiply(a, a)
		inverse = multiply(inverse, a)
	}
	return inverse
}
