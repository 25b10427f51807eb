package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
)

// This builds a cluster's document, sends it in a change, and reads the plan.
func Example() {
	server := httptest.NewServer(http.HandlerFunc(fakePlanner))
	defer server.Close()

	if err := createCluster(context.Background(), server.URL); err != nil {
		fmt.Println(err)
	}
	// Output: plan 3f9a1c07b2de is Released, and creates [oslo-1]
}

func createCluster(ctx context.Context, address string) error {
	c, err := client.New(client.Config{Server: address, Token: client.StaticToken("secret")})
	if err != nil {
		return err
	}
	values, err := v1.NewNode(map[string]any{"domain": "oslo.example.org", "replicas": 3})
	if err != nil {
		return err
	}
	cluster := &v1.ClusterDocument{
		Header: v1.KindCluster.Header("oslo-1", map[string]string{"env": "prod"}),
		Spec:   v1.ClusterSpec{Template: v1.TemplateRef{Name: "edge", Version: 2}, Values: values},
	}
	change := v1.Change{Then: v1.ThenStart}
	if err := change.AddDocuments(cluster); err != nil {
		return err
	}

	plan, err := c.Plans().Propose(ctx, change)
	if problems, ok := errors.AsType[v1.Problems](err); ok {
		return fmt.Errorf("the documents have mistakes:\n%w", problems)
	}
	if err != nil {
		return err
	}
	fmt.Printf("plan %s is %s, and creates %v\n", plan.ID, plan.State, plan.Created)
	return nil
}

// fakePlanner stands in for a server. It plans to create each document that it gets.
func fakePlanner(w http.ResponseWriter, r *http.Request) {
	var change v1.Change
	if err := json.NewDecoder(r.Body).Decode(&change); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	plan := v1.Plan{PlanSummary: v1.PlanSummary{ID: "3f9a1c07b2de"}, State: v1.PlanReleased}
	for _, doc := range change.Documents {
		plan.Created = append(plan.Created, doc.Content.TextOf("metadata", "name"))
	}
	_ = json.NewEncoder(w).Encode(plan) // The client reports a reply that is cut short.
}
