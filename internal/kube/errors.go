package kube

import (
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// IsAdmissionError reports whether a webhook or an admission policy stopped a write. Only the message shows that.
func IsAdmissionError(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "webhook \"") || strings.Contains(err.Error(), "AdmissionPolicy '"))
}

func causes(err error) []metav1.StatusCause {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if ok && status.ErrStatus.Details != nil {
		return status.ErrStatus.Details.Causes
	}
	return nil
}

// IsMissingNamespace reports whether a write failed only because its namespace does not exist, or is being deleted.
func IsMissingNamespace(err error) bool {
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return true
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) {
		return false
	}
	details := status.ErrStatus.Details
	return details != nil && details.Kind == "namespaces"
}
