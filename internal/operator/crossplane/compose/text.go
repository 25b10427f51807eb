package compose

import (
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/adler32"
	"regexp"
	"strings"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/model/tree"
)

// maxTextBytes bounds a transform's result, since each can double the one before. No Kubernetes object is that large.
const maxTextBytes = 4 << 20

var errTooLong = fmt.Errorf("the text exceeds the limit of %d MiB", maxTextBytes>>20)

type stringTransform struct {
	v1.Source `json:"-"`

	Type    string `json:"type" required:"true" enum:"Format,Convert,TrimPrefix,TrimSuffix,Regexp,Join,Replace"`
	Format  string `json:"fmt"`
	Convert string `json:"convert" enum:"ToUpper,ToLower,ToJson,ToBase64,FromBase64,ToSha1,ToSha256,ToSha512,ToAdler32"`
	Trim    string `json:"trim"`
	Regexp  struct {
		Match string `json:"match" required:"true"`
		Group int    `json:"group"`
	} `json:"regexp"`
	Join struct {
		Separator string `json:"separator"`
	} `json:"join"`
	Replace struct {
		Search  string `json:"search" required:"true"`
		Replace string `json:"replace"`
	} `json:"replace"`

	compiled *regexp.Regexp
}

func (s *stringTransform) compile() v1.Problems {
	field := map[string]string{
		"Format":     "fmt",
		"Convert":    "convert",
		"TrimPrefix": "trim",
		"TrimSuffix": "trim",
		"Regexp":     "regexp",
		"Join":       "join",
		"Replace":    "replace",
	}[s.Type]
	problems := need(s.Source, "a string transform of type "+s.Type, field)
	if problems == nil && s.Type == "Regexp" {
		s.compiled, problems = compileRegexp(s.At("regexp"), s.Regexp.Match)
	}
	if s.compiled != nil && (s.Regexp.Group < 0 || s.Regexp.Group > s.compiled.NumSubexp()) {
		problems.Add(s.At("regexp", "group"), "group", "the regular expression has no group %d", s.Regexp.Group)
	}
	return problems
}

func (s *stringTransform) apply(value any) (any, error) {
	text := textOf(value)
	if len(text) > maxTextBytes {
		return nil, errTooLong
	}
	switch s.Type {
	case "Format":
		return format(s.Format, value)
	case "TrimPrefix":
		return strings.TrimPrefix(text, s.Trim), nil
	case "TrimSuffix":
		return strings.TrimSuffix(text, s.Trim), nil
	case "Regexp":
		if groups := s.compiled.FindStringSubmatch(text); groups != nil {
			return groups[s.Regexp.Group], nil
		}
		return nil, fmt.Errorf("the value does not match %s", problem.Quote(s.Regexp.Match))
	case "Join":
		return s.join(value)
	case "Replace":
		if strings.Count(text, s.Replace.Search)*len(s.Replace.Replace) > maxTextBytes {
			return nil, errTooLong
		}
		return strings.ReplaceAll(text, s.Replace.Search, s.Replace.Replace), nil
	}
	return s.convert(value, text)
}

func (s *stringTransform) join(value any) (any, error) {
	list, isList := value.([]any)
	if !isList {
		return nil, wrongType(value, "a list")
	}
	if len(list)*len(s.Join.Separator) > maxTextBytes {
		return nil, errTooLong
	}
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = textOf(item)
	}
	return strings.Join(texts, s.Join.Separator), nil
}

func (s *stringTransform) convert(value any, text string) (any, error) {
	switch s.Convert {
	case "ToUpper":
		return strings.ToUpper(text), nil
	case "ToLower":
		return strings.ToLower(text), nil
	case "ToJson":
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		return string(encoded), nil
	case "ToBase64":
		return base64.StdEncoding.EncodeToString([]byte(text)), nil
	case "FromBase64":
		decoded, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return nil, err
		}
		return string(decoded), nil
	case "ToSha1":
		return fmt.Sprintf("%x", sha1.Sum([]byte(text))), nil
	case "ToSha256":
		return fmt.Sprintf("%x", sha256.Sum256([]byte(text))), nil
	case "ToSha512":
		return fmt.Sprintf("%x", sha512.Sum512([]byte(text))), nil
	}
	return fmt.Sprint(adler32.Checksum([]byte(text))), nil
}

// textOf returns text as it is, and any other value as JSON.
func textOf(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	encoded, _ := json.Marshal(value) // It was read from JSON.
	return string(encoded)
}

// format is like Sprintf, but a number fits every verb that can print it, and a verb that does not fit is an error.
func format(layout string, values ...any) (any, error) {
	f := &formatting{}
	operands := make([]any, len(values))
	blanks := make([]any, len(values))
	for i, value := range values {
		operands[i] = operand{f, value}
		blanks[i] = operand{}
	}
	text := fmt.Sprintf(layout, operands...)
	switch {
	case f.size > maxTextBytes:
		return nil, errTooLong
	case f.mismatch != nil:
		return nil, f.mismatch
	case strings.Contains(fmt.Sprintf(strings.ReplaceAll(layout, "%%", ""), blanks...), "%!"):
		return nil, fmt.Errorf("the format %s does not fit %s",
			problem.Quote(layout), problem.Count(len(values), "value"))
	}
	return text, nil
}

type formatting struct {
	size     int
	mismatch error
}

// operand is an argument of format. The zero operand prints nothing.
type operand struct {
	*formatting
	value any
}

func (o operand) Format(out fmt.State, verb rune) {
	if o.formatting == nil || o.size > maxTextBytes {
		return
	}
	value := o.value
	var fits string
	switch v := value.(type) {
	case string:
		fits = "xX"
	case bool:
		fits = "t"
	case float64:
		fits = "eEfFgG"
	case int64:
		fits = "bcdoOxXUeEfFgG"
		if strings.ContainsRune("eEfFgG", verb) {
			value = float64(v)
		}
	}
	if strings.ContainsRune("vsq", verb) {
		value = textOf(value)
	} else if !strings.ContainsRune(fits, verb) {
		kind := tree.From(value, v1.Position{}).Kind
		o.mismatch = fmt.Errorf("%%%c cannot print this value, which is %s", verb, kind)
	}
	n, _ := fmt.Fprintf(out, fmt.FormatString(out, verb), value)
	o.size += n
}
