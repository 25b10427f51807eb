package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	v1 "github.com/slipway-fleet/slipway/api/v1"
	"github.com/slipway-fleet/slipway/client"
	"github.com/slipway-fleet/slipway/internal/model/problem"
	"github.com/slipway-fleet/slipway/internal/plan"
	"github.com/slipway-fleet/slipway/internal/plan/explain"
)

// openOptions is the flags that show the objects of one cluster in place of the plan.
type openOptions struct{ plan.ObjectQuery }

func addOpening(cmd *cobra.Command) *openOptions {
	o := &openOptions{}
	cmd.Flags().StringVar(&o.Cluster, "cluster", "", "list the objects that change in this cluster, or in CLUSTER/ADDON, in place of the plan")
	cmd.Flags().StringVar(&o.Pattern, "object", "", "show this object in full, as KIND/NAME or KIND/NAMESPACE/NAME; * matches any text")
	return o
}

// opener returns the objects of one plan.
type opener func(plan.ObjectQuery) (*v1.PlanObjects, error)

func openOnServer(cmd *cobra.Command, server *client.Client, p *v1.Plan) opener {
	return func(query plan.ObjectQuery) (*v1.PlanObjects, error) {
		plans := p.Split()
		i := slices.IndexFunc(plans, func(each *v1.Plan) bool { return plan.UnitIn(&each.PlanSummary, query.Cluster) != "" })
		id := plans[max(i, 0)].ID
		if id == "" {
			return nil, errors.New("the plan was not stored, because it changes nothing or has blocked clusters; --skip-blocked stores it all the same")
		}
		return server.Plans().Objects(cmd.Context(), id, query.Cluster, query.Pattern)
	}
}

func (o *openOptions) asked() bool { return o.Cluster != "" || o.Pattern != "" }

// print shows the objects. If no cluster is named, it takes the first that has one of them.
func (o *openOptions) print(cmd *cobra.Command, f *format, p *v1.PlanSummary, open opener) error {
	query := o.ObjectQuery
	if query.Cluster == "" {
		query.Cluster = plan.FirstClusterWith(p, query.Pattern)
	}
	if query.Cluster == "" {
		return fmt.Errorf("the plan lists no object %s; if its name varies, give --cluster too", problem.Quote(query.Pattern))
	}
	if f.value == "markdown" {
		return errors.New("--cluster and --object print text or JSON")
	}
	objects, err := open(query)
	if err != nil {
		return err
	}
	if len(objects.Objects) == 0 {
		return fmt.Errorf(
			"the plan changes no object %s in cluster %s; --cluster alone lists those that it changes",
			problem.Quote(query.Pattern),
			query.Cluster,
		)
	}
	return f.print(cmd.OutOrStdout(), objects, func() { fmt.Fprint(cmd.OutOrStdout(), explain.Objects(objects)) })
}
