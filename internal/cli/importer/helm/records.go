package helm

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	release "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/slipway-fleet/slipway/internal/render/chart"
)

// record is one revision of a release, as Helm stores it in a Secret or a ConfigMap.
type record struct {
	// object is the name of that Secret or ConfigMap.
	object                  string
	name, namespace, status string
	revision                int
	encoded                 string
}

// listRecords returns the revisions in a namespace, or in all, that no later one has replaced.
func listRecords(ctx context.Context, client kubernetes.Interface, namespace string) (records []record, err error) {
	const pageSize = 20 // A record may have a megabyte.
	options := metav1.ListOptions{LabelSelector: "owner=helm,status!=superseded", Limit: pageSize}
	add := func(meta metav1.ObjectMeta, encoded string) {
		revision, _ := strconv.Atoi(meta.Labels["version"]) // Decoding tells if it is no record.
		records = append(records, record{meta.Name, meta.Labels["name"], meta.Namespace, meta.Labels["status"], revision, encoded})
	}
	secrets := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.CoreV1().Secrets(namespace).List(ctx, options)
	})
	err = secrets.EachListItem(ctx, options, func(object runtime.Object) error {
		secret := object.(*corev1.Secret)
		add(secret.ObjectMeta, string(secret.Data["release"]))
		return nil
	})
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("list Helm's Secrets: %w; to read only some namespaces, name them with --namespace", err)
	}
	if err != nil {
		return nil, fmt.Errorf("list Helm's Secrets: %w", err)
	}
	configMaps := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.CoreV1().ConfigMaps(namespace).List(ctx, options)
	})
	err = configMaps.EachListItem(ctx, options, func(object runtime.Object) error {
		configMap := object.(*corev1.ConfigMap)
		add(configMap.ObjectMeta, configMap.Data["release"])
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list Helm's ConfigMaps: %w", err)
	}
	return records, nil
}

// decode reads a record: JSON, compressed, in base64. Helm's own code for that brings all its database drivers.
func (r record) decode() (*release.Release, error) {
	broken := errors.New("its record cannot be read")
	text, err := base64.StdEncoding.DecodeString(r.encoded)
	if err != nil {
		return nil, broken
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(text))
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(unzipped, 2*chart.MaxBytes))
		if err != nil {
			return nil, broken
		}
	}
	var decoded release.Release
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&decoded) != nil || decoded.Chart == nil || decoded.Chart.Metadata == nil {
		return nil, broken
	}
	return &decoded, nil
}
