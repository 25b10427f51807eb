package syncer

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/operator/control"
	"github.com/slipway-fleet/slipway/internal/operator/crd"
)

// webhook converts the objects of templates' kinds. Every replica serves it, from what their CRDs say, so it needs neither the lease nor the server.
type webhook struct {
	*controller
	namespace string
	listener  net.Listener
	// address is nil if calls come through the Service.
	address  *url.URL
	identity atomic.Pointer[identity]

	mutex      sync.Mutex
	converters map[string]converter
}

type converter struct {
	*crd.Converter
	read time.Time
}

func (m *controller) newWebhook(ctx context.Context, namespace string) (w *webhook, err error) {
	w = &webhook{controller: m, namespace: namespace, converters: map[string]converter{}}
	if w.listener, err = net.Listen("tcp", m.WebhookListen); err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = w.listener.Close() }) // It may never be served.
	address := m.WebhookURL
	host, _, _ := net.SplitHostPort(m.WebhookListen)
	if address == "" && client.IsLoopback(host) {
		address = "https://" + w.listener.Addr().String()
	}
	if address != "" {
		if w.address, err = client.ParseURL(address); err != nil || w.address.Scheme != "https" {
			return nil, fmt.Errorf("%q is not an address such as https://HOST:PORT", address)
		}
	}
	return w, w.renew(ctx)
}

func (w *webhook) host() string {
	if w.address != nil {
		return w.address.Hostname()
	}
	return crd.ServiceName + "." + w.namespace + ".svc"
}

// clientConfig tells the API server how to call for a CRD.
func (w *webhook) clientConfig(name string) crd.Object {
	config := crd.Service(w.namespace, name)
	if w.address != nil {
		config = crd.Object{"url": w.address.String() + crd.ConvertPath + name}
	}
	config["caBundle"] = base64.StdEncoding.EncodeToString([]byte(w.identity.Load().bundle))
	return config
}

func (w *webhook) NeedLeaderElection() bool { return false }

func (w *webhook) Start(ctx context.Context) error {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+crd.ConvertPath+"{name}", w.review)
	server := &http.Server{Handler: mux, ReadTimeout: time.Minute, ErrorLog: slog.NewLogLogger(w.log.Handler(), slog.LevelWarn), TLSConfig: &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &w.identity.Load().certificate, nil },
	}}
	defer func() { _ = server.Close() }() // The API server asks another replica.
	ended := make(chan error, 1)
	go func() { ended <- server.ServeTLS(w.listener, "", "") }()
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-ended:
			if errors.Is(err, net.ErrClosed) {
				return nil
			}
			return err
		case <-time.After(pollInterval):
			if err := w.renew(ctx); err != nil && ctx.Err() == nil {
				w.log.Error("renew the webhook's certificate", "error", err)
			}
		}
	}
}

func (w *webhook) review(out http.ResponseWriter, in *http.Request) {
	const maxBytes = 256 << 20 // A list is converted at once.
	var review apiextensionsv1.ConversionReview
	if err := json.NewDecoder(http.MaxBytesReader(out, in.Body, maxBytes)).Decode(&review); err != nil || review.Request == nil {
		http.Error(out, "this is not a ConversionReview", http.StatusBadRequest)
		return
	}
	response := &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, raw := range review.Request.Objects {
		converted, err := w.convert(in.Context(), in.PathValue("name"), raw.Raw, review.Request.DesiredAPIVersion)
		if err != nil {
			response.ConvertedObjects, response.Result = nil, metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
			break
		}
		response.ConvertedObjects = append(response.ConvertedObjects, runtime.RawExtension{Raw: converted})
	}
	out.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(out).Encode(apiextensionsv1.ConversionReview{TypeMeta: review.TypeMeta, Response: response}) // The caller has gone.
}

func (w *webhook) convert(ctx context.Context, name string, raw []byte, to string) ([]byte, error) {
	o := &object{}
	if err := o.UnmarshalJSON(raw); err != nil {
		return nil, err
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	c := w.converters[name]
	if c.Converter == nil || time.Since(c.read) > pollInterval || !c.Serves(to) || !c.Serves(o.GetAPIVersion()) {
		definition, err := control.Get(ctx, w.live, control.CRDKind(), "", name)
		if definition == nil || !strings.HasPrefix(to, control.StringField(definition, "spec", "group")+"/") {
			return nil, cmp.Or(err, fmt.Errorf("no CRD %s serves %s", name, to))
		}
		c = converter{crd.NewConverter(definition.Object), time.Now()}
		w.converters[name] = c
	}
	converted, err := c.Convert(o.Object, to)
	if err != nil {
		return nil, err
	}
	return json.Marshal(converted)
}
