package generate

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"time"

	"github.com/Masterminds/sprig/v3"

	"github.com/slipway-fleet/slipway/internal/render"
	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// forChart generates a key, a certificate or a hash with the same sprig function that Helm would call.
func forChart(call chart.Call) (map[string]string, error) {
	result, err := callSprig(call.Function, call.Args...)
	if err != nil {
		return nil, err
	}
	switch result := result.(type) {
	case string:
		return map[string]string{render.PartValue: result}, nil
	case time.Time:
		return map[string]string{render.PartValue: result.UTC().Format(time.RFC3339)}, nil
	}
	text, err := json.Marshal(result)
	if err != nil {
		return nil, err
	}
	return map[string]string{render.PartValue: string(text)}, nil
}

func callSprig(name string, args ...any) (_ any, err error) {
	in := make([]reflect.Value, len(args))
	for i, arg := range args {
		if ca, ok := arg.(chart.Certificate); ok { // Only sprig can make one of its own type.
			encode := base64.StdEncoding.EncodeToString
			if arg, err = callSprig("buildCustomCert", encode([]byte(ca.Cert)), encode([]byte(ca.Key))); err != nil {
				return nil, err
			}
		}
		in[i] = reflect.ValueOf(arg)
	}
	out := reflect.ValueOf(sprig.GenericFuncMap()[name]).Call(in)
	if err, failed := out[len(out)-1].Interface().(error); failed {
		return nil, err
	}
	return out[0].Interface(), nil
}
