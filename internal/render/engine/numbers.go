package engine

import (
	"math"
	"math/big"
	"strings"

	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// numberFunctions replace sprig's, which silently turn invalid input into zero, read 010 as eight, drop fractions and
// overflow.
func numberFunctions() map[string]function {
	rounding := func(round func(float64) float64) function {
		return function{1, 1, func(e *evaluator, args []any) any {
			number, m := e.number(args[0])
			if fraction, ok := number.(float64); ok {
				number = e.fraction(round(fraction))
			}
			return m.number(number)
		}}
	}
	toInteger := rounding(math.Trunc)
	add := arithmetic(1, unlimited, (*big.Int).Add)
	greatest := choosing(1)
	smallest := choosing(-1)
	return map[string]function{
		"int": toInteger, "int64": toInteger, "atoi": toInteger,
		"ceil":    rounding(math.Ceil),
		"floor":   rounding(math.Floor),
		"float64": rounding(func(f float64) float64 { return f }),
		"add":     add, "sub": arithmetic(2, 2, (*big.Int).Sub), "mul": arithmetic(1, unlimited, (*big.Int).Mul),
		"div": arithmetic(2, 2, dividing((*big.Int).Quo)), "mod": arithmetic(2, 2, dividing((*big.Int).Rem)),
		"add1": {1, 1, func(e *evaluator, args []any) any { return add.call(e, append(args, int64(1))) }},
		"max":  greatest, "biggest": greatest, "maxf": greatest, "min": smallest, "minf": smallest,
	}
}

// number reads a value as an int64 or a float64. Text must be a decimal number.
func (c *converter) number(value any) (any, mark) {
	const longest = 400
	if value == nil && c.body.dialect.Lenient {
		return int64(0), forUnset
	}
	plain, m := c.unmark(value)
	switch v := plain.(type) {
	case int64, float64:
		return v, m
	case bool:
		if v {
			return int64(1), m
		}
		return int64(0), m
	case string:
		number, ok := tree.ParseNumber(strings.TrimSpace(v[:min(len(v), longest)]))
		if ok && len(v) <= longest {
			return number, m
		}
		c.fail("%s is given text that is not a decimal number", c.subject())
	}
	c.failType(value, "a number")
	return nil, 0
}

// operator is a method of big.Int. It returns nil if there is no result.
type operator func(result, a, b *big.Int) *big.Int

func dividing(divide operator) operator {
	return func(result, a, b *big.Int) *big.Int {
		if b.Sign() == 0 {
			return nil
		}
		return divide(result, a, b)
	}
}

func arithmetic(minArgs, maxArgs int, operate operator) function {
	return function{minArgs, maxArgs, func(e *evaluator, args []any) any {
		var result big.Int
		var marks mark
		for i, arg := range args {
			number, m := e.number(arg)
			integer, ok := number.(int64)
			marks |= m
			switch {
			case !ok:
				e.fail("%s works on whole numbers, but is given a fraction; use addf, subf, mulf or divf, or int to drop it",
					e.subject())
			case i == 0:
				result.SetInt64(integer)
			case operate(&result, &result, big.NewInt(integer)) == nil:
				e.fail("%s divides by zero", e.subject())
			case !result.IsInt64():
				e.fail("%s gives a number that does not fit in 64 bits", e.subject())
			}
		}
		return marks.number(result.Int64())
	}}
}

// choosing returns max for order 1, and min for order -1.
func choosing(order int) function {
	return function{1, unlimited, func(e *evaluator, args []any) any {
		best, marks := e.number(args[0])
		for _, arg := range args[1:] {
			number, m := e.number(arg)
			marks |= m
			if tree.CompareNumbers(number, best) == order {
				best = number
			}
		}
		return marks.number(best)
	}}
}
