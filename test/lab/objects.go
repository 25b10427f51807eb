package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/util/jsonpath"
)

// Objects does what kubectl get, create and patch do, in this process. Starting kubectl
// costs a hundred times as much CPU as its request, which adds up in a test that polls.
//
// Its methods name objects as kubectl does: KIND/NAME, KIND NAME or KIND,KIND, with the flags -n, -l and
// --all-namespaces. It is safe for concurrent use.
type Objects struct {
	client dynamic.Interface
	mapper meta.RESTMapper
}

func newObjects(config *rest.Config) (*Objects, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("create a client: %w", err)
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("create a discovery client: %w", err)
	}
	cached := memory.NewMemCacheClient(kinds)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
	return &Objects{client: client, mapper: mapper}, nil
}

// objectQuery holds the arguments of a kubectl command.
type objectQuery struct {
	kinds                     []string
	name, namespace, selector string
	subresources              []string
	fieldManager              string
}

func parseObjectQuery(args []string) (objectQuery, error) {
	var q objectQuery
	flags := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	flags.StringVarP(&q.namespace, "namespace", "n", metav1.NamespaceDefault, "")
	flags.StringVarP(&q.selector, "selector", "l", "", "")
	flags.StringSliceVar(&q.subresources, "subresource", nil, "")
	flags.StringVar(&q.fieldManager, "field-manager", "kubectl-patch", "")
	allNamespaces := flags.Bool("all-namespaces", false, "")
	if err := flags.Parse(args); err != nil {
		return q, fmt.Errorf("parse %q: %w", args, err)
	}
	if *allNamespaces {
		q.namespace = metav1.NamespaceAll
	}
	kinds, name, _ := strings.Cut(strings.Join(flags.Args(), "/"), "/")
	q.kinds = strings.Split(kinds, ",")
	q.name = name
	return q, nil
}

// Get returns what a JSONPath, without its braces, finds in an object or a list. A missing object gives "".
func (o *Objects) Get(ctx context.Context, path string, args ...string) (string, error) {
	q, err := parseObjectQuery(args)
	if err != nil {
		return "", err
	}
	var content map[string]any
	err = o.withCurrentKinds(func() (err error) {
		content, err = o.read(ctx, q)
		return err
	})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("get %q: %w", args, err)
	}
	printer := jsonpath.New("").AllowMissingKeys(true)
	if err := printer.Parse("{" + path + "}"); err != nil {
		return "", fmt.Errorf("parse %s: %w", path, err)
	}
	var printed strings.Builder
	if err := printer.Execute(&printed, content); err != nil {
		return "", fmt.Errorf("print %s of %q: %w", path, args, err)
	}
	return printed.String(), nil
}

func (o *Objects) read(ctx context.Context, q objectQuery) (map[string]any, error) {
	items := []any{}
	for _, kind := range q.kinds {
		resource, err := o.resourceNamed(kind, q.namespace)
		if err != nil {
			return nil, err
		}
		if q.name != "" {
			object, err := resource.Get(ctx, q.name, metav1.GetOptions{})
			if err != nil {
				return nil, err
			}
			return object.Object, nil
		}
		list, err := resource.List(ctx, metav1.ListOptions{LabelSelector: q.selector})
		if err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			items = append(items, item.Object)
		}
	}
	return map[string]any{"items": items}, nil
}

// Patch applies a JSON merge patch. It also takes the flags --subresource and --field-manager.
func (o *Objects) Patch(ctx context.Context, patch string, args ...string) error {
	q, err := parseObjectQuery(args)
	if err != nil {
		return err
	}
	err = o.withCurrentKinds(func() error {
		resource, err := o.resourceNamed(q.kinds[0], q.namespace)
		if err != nil {
			return err
		}
		options := metav1.PatchOptions{FieldManager: q.fieldManager}
		_, err = resource.Patch(ctx, q.name, types.MergePatchType, []byte(patch), options, q.subresources...)
		return err
	})
	if err != nil {
		return fmt.Errorf("patch %q: %w", args, err)
	}
	return nil
}

// Create creates the objects of a YAML stream. The namespace is for those that name none.
func (o *Objects) Create(ctx context.Context, namespace, manifests string) error {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests))
	for {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(object)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("read a manifest: %w", err)
		}
		if object.Object == nil {
			continue
		}
		if object.GetNamespace() == "" {
			object.SetNamespace(namespace)
		}
		if err := o.withCurrentKinds(func() error { return o.create(ctx, object) }); err != nil {
			return fmt.Errorf("create %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

func (o *Objects) create(ctx context.Context, object *unstructured.Unstructured) error {
	resource, err := o.resource(object.GroupVersionKind(), object.GetNamespace())
	if err != nil {
		return err
	}
	options := metav1.CreateOptions{FieldManager: "kubectl-create", FieldValidation: metav1.FieldValidationStrict}
	_, err = resource.Create(ctx, object, options)
	return err
}

// withCurrentKinds repeats a request after a new discovery while its kind or version is unknown, or no longer served.
// Discovery lags behind a change of a CRD, so it tries for a few seconds.
func (o *Objects) withCurrentKinds(request func() error) error {
	const attempts, pause = 12, 100 * time.Millisecond
	err := request()
	for i := 0; i < attempts && (meta.IsNoMatchError(err) || isUnknownPath(err)); i++ {
		time.Sleep(time.Duration(i) * pause)
		meta.MaybeResetRESTMapper(o.mapper)
		err = request()
	}
	return err
}

// isUnknownPath tells a 404 for a whole resource from that for one object.
func isUnknownPath(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) {
		return false
	}
	details := status.ErrStatus.Details
	return details == nil || details.Name == "" || apierrors.IsUnexpectedServerError(err)
}

// resourceNamed takes a name such as pvc, widgets.example.org or widgets.v1.example.org.
func (o *Objects) resourceNamed(name, namespace string) (dynamic.ResourceInterface, error) {
	versioned, unversioned := schema.ParseResourceArg(strings.ToLower(name))
	kind, err := o.mapper.KindFor(unversioned.WithVersion(""))
	if err != nil && versioned != nil {
		kind, err = o.mapper.KindFor(*versioned)
	}
	if err != nil {
		return nil, err
	}
	return o.resource(kind, namespace)
}

func (o *Objects) resource(kind schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, error) {
	mapping, err := o.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return o.client.Resource(mapping.Resource), nil
	}
	return o.client.Resource(mapping.Resource).Namespace(namespace), nil
}
