package tree

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// ParseNumber reads decimal text as an int64 if it is whole, else as a float64.
// It refuses a whole number that an int64 cannot hold rather than round it.
func ParseNumber(text string) (any, bool) {
	if text == "" || strings.ContainsFunc(text, isNotDecimal) {
		return nil, false
	}
	digits := text
	whole, fraction, found := strings.Cut(text, ".")
	if found && strings.Trim(fraction, "0") == "" {
		digits = whole
	}
	if whole, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return whole, true
	}
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || math.Abs(number) >= 1<<63:
		return nil, false
	case number == math.Trunc(number):
		return int64(number), true
	}
	return number, true
}

func isNotDecimal(r rune) bool {
	return (r < '0' || r > '9') && r != '.' && r != '-' && r != '+' && r != 'e' && r != 'E'
}

// FormatNumber prints an int64 or a float64 in full, never with an exponent.
func FormatNumber(number any) string {
	whole, ok := number.(int64)
	if ok {
		return strconv.FormatInt(whole, 10)
	}
	fraction, _ := number.(float64)
	return strconv.FormatFloat(fraction, 'f', -1, 64)
}

// ParseBool reads the words that YAML files use for yes and no.
func ParseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// CompareNumbers orders two numbers, each an int64 or a float64, without
// rounding a large whole number to a float.
func CompareNumbers(a, b any) int {
	x, xWhole := a.(int64)
	y, yWhole := b.(int64)
	if xWhole && yWhole {
		return cmp.Compare(x, y)
	}
	exact := func(number any) *big.Float {
		whole, ok := number.(int64)
		if ok {
			return new(big.Float).SetInt64(whole)
		}
		fraction, _ := number.(float64)
		return big.NewFloat(fraction)
	}
	return exact(a).Cmp(exact(b))
}
