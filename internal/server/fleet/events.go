package fleet

import (
	"crypto/rand"
	"errors"
	"fmt"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// announce queues an event about a plan for every webhook.
func (c *change) announce(kind v1.EventType, id, wave, reason string) error {
	author, intent, err := c.Origin(id)
	text := map[v1.EventType]string{
		v1.EventApprovalNeeded:   "Plan %[1]s waits for approval: slipway describe plan %[1]s",
		v1.EventRolloutEmergency: "Plan %[1]s is rolling out as an emergency: slipway describe plan %[1]s",
		v1.EventRolloutHalted:    "Rollout %[1]s has halted: slipway rollout status %[1]s",
		v1.EventRolloutCompleted: "Rollout %[1]s is complete: slipway rollout status %[1]s",
	}[kind]
	event := v1.Event{
		ID: rand.Text(), Type: kind, Timestamp: c.Now.UTC(), Text: fmt.Sprintf(text, id),
		Data: v1.EventData{Server: c.fleet.URL.String(), Workspace: c.Workspace, Plan: id, Author: author, Intent: intent, Wave: wave, Reason: reason},
	}
	c.events = append(c.events, event)
	for _, endpoint := range c.fleet.Webhooks {
		err = errors.Join(err, c.Announce(endpoint, event))
	}
	return err
}
