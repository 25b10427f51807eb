package httpapi_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/provision"
	"github.com/slipway-fleet/slipway/internal/server/httpapi"
)

// slowDriver holds up the plan of each cluster but the one named "a", until it is told to go on.
type slowDriver struct {
	provision.Driver
	proceed chan struct{}
	// failure is what those forecasts end with.
	failure error
	asked   atomic.Int64
}

func (d *slowDriver) Forecast(ctx context.Context, task *provision.Task) (plan.Forecast, error) {
	d.asked.Add(1)
	if task.Cluster == "a" {
		return plan.Forecast{}, nil
	}
	select {
	case <-d.proceed:
		return plan.Forecast{}, d.failure
	case <-ctx.Done():
		return plan.Forecast{}, ctx.Err()
	}
}

// withSlowDriver returns a server, and a change that creates cluster "a" and so many that wait for the driver.
func withSlowDriver(t *testing.T, slowClusters int) (_ *site, _ *slowDriver, change v1.Change) {
	s, driver := serve(t, httpapi.OIDC{}), &slowDriver{proceed: make(chan struct{})}
	s.services.Planner.Drivers = map[string]provision.Driver{v1.DriverOpenTofu: driver}
	const cluster = `kind: Cluster, metadata: {name: %s}, spec: {template: {name: t, version: 1}}`
	docs := []string{
		`kind: Template, metadata: {name: t}, spec: {version: 1,
			infrastructure: {driver: opentofu, sections: [{name: m, body: "a: b", module: {files: {main.tf: "# none"}}}]}}`,
		fmt.Sprintf(cluster, "a"),
	}
	for i := range slowClusters {
		docs = append(docs, fmt.Sprintf(cluster, fmt.Sprint("slow-", i)))
	}
	if err := json.Unmarshal([]byte(applying(docs...)), &change); err != nil {
		t.Fatal(err)
	}
	return s, driver, change
}

// plansCalling returns a client that calls a function once the server has told it of a count.
func plansCalling(server *httptest.Server, count v1.Progress, then func()) client.PlansClient {
	c := must(client.New(client.Config{Server: server.URL, Token: client.StaticToken("admin"), Transport: server.Client().Transport}))
	then = sync.OnceFunc(then)
	return c.Plans().WithProgress(func(got v1.Progress) {
		if got == count {
			then()
		}
	})
}

func onePlannedOf(total int) v1.Progress {
	return v1.Progress{Action: "Planned", Done: 1, Total: total, Noun: "cluster"}
}

func TestASlowPlanFollowsItsProgressOnTheSameReply(t *testing.T) {
	s, driver, change := withSlowDriver(t, 2)
	change.Then = v1.ThenPropose
	goOn := func() { close(driver.proceed) }
	first, err := plansCalling(s.Server, onePlannedOf(3), goOn).Propose(t.Context(), change)
	if err != nil || len(first.Created) != 3 {
		t.Fatalf("got %+v, %v", first, err)
	}

	driver.proceed = make(chan struct{})
	again, err := plansCalling(s.Server, onePlannedOf(3), goOn).Replan(t.Context(), first.ID)
	if err != nil || len(again.Created) != 3 {
		t.Errorf("got %+v, %v", again, err)
	}
}

func TestARefusalAfterSomeProgressKeepsItsProblems(t *testing.T) {
	s, driver, change := withSlowDriver(t, 1)
	driver.failure = errors.New("no such region")
	_, err := plansCalling(s.Server, onePlannedOf(2), func() { close(driver.proceed) }).Propose(t.Context(), change)
	if problems, _ := errors.AsType[v1.Problems](err); len(problems.Errors()) != 1 || !strings.Contains(err.Error(), "no such region") {
		t.Errorf("got %v", err)
	}
}

func TestARefusalBeforeAnyProgressKeepsItsStatus(t *testing.T) {
	s := serve(t, httpapi.OIDC{})
	reply := s.expect(http.StatusNotFound, "POST", "/v1/plans/none/replan", "", "Accept", v1.PlanStreamType)
	if reply.TextOf("status") != "404" {
		t.Errorf("got %s", reply.AppendJSON(nil))
	}
}

func TestACallerWhoLeavesEndsThePlanningAndNothingIsStored(t *testing.T) {
	for protocol, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(protocol, func(t *testing.T) {
			const slowClusters = 1000
			s, driver, change := withSlowDriver(t, slowClusters)
			server := httptest.NewUnstartedServer(s.Config.Handler)
			server.EnableHTTP2 = http2
			server.StartTLS()

			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			_, err := plansCalling(server, onePlannedOf(slowClusters+1), interrupt).Propose(ctx, change)
			if !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			server.Close() // It waits for the handler.

			if underWay := int64(2*runtime.GOMAXPROCS(0) + 2); driver.asked.Load() > underWay {
				t.Errorf("it went on to %d clusters", driver.asked.Load())
			}
			for _, kind := range []string{"plans", "clusters", "templates"} {
				if stored := s.expect(200, "GET", "/v1/"+kind, "").Get("items").Children(); len(stored) > 0 {
					t.Errorf("it stored %d %s", len(stored), kind)
				}
			}
		})
	}
}
