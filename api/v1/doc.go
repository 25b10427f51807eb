// Package v1 declares Slipway's documents and the bodies of its HTTP API. It depends only on the standard library.
//
// A document is what a user writes, such as a [ClusterDocument] or a [TemplateDocument]; [Kinds] lists them all.
// Documents go to a server in a [Change], which it answers with a [Plan]. It returns a stored document together
// with its status, as in [Cluster]. A value of free form, such as a cluster's values, is a [Node].
//
// A later release may add fields, and values to a field, so a reader must ignore those that it does not know.
package v1
