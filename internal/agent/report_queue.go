package agent

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	v1 "github.com/slipway-fleet/slipway/api/v1"
)

// queuedReport is the newest report about one unit. The connection's mutex guards sent.
type queuedReport struct {
	v1.Report
	queuedAt time.Time
	sent     bool
}

// standsFor reports whether a new report need not be sent. One that may ask for an approval is repeated now and then:
// the server cannot raise its plan while another waits, and a plan expires. Polls remind it of the template's other questions.
func (q *queuedReport) standsFor(report v1.Report) bool {
	mayAsk := report.Unapproved > 0 || report.Addon != "" && report.Sync != v1.SyncSynced
	isReminder := mayAsk && time.Since(q.queuedAt) >= resyncInterval
	return !isReminder && reflect.DeepEqual(q.Report, report)
}

// queueReports replaces all earlier reports, whether they have been sent or not. It drops those that say nothing new.
func (c *connection) queueReports(reports []v1.Report) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	latest := make([]*queuedReport, len(reports))
	for i, report := range reports {
		at := slices.IndexFunc(c.latest, func(q *queuedReport) bool { return q.Addon == report.Addon })
		if at >= 0 && c.latest[at].standsFor(report) {
			latest[i] = c.latest[at]
			continue
		}
		latest[i] = &queuedReport{Report: report, queuedAt: time.Now()}
		c.markReportDue()
	}
	c.latest = latest
}

func (c *connection) markReportDue() {
	select {
	case c.reportDue <- struct{}{}:
	default:
	}
}

// sendReports sends the latest reports whenever they are due, until the context ends.
func (c *connection) sendReports(ctx context.Context) error {
	for {
		select {
		case <-c.reportDue:
		case <-ctx.Done():
			return ctx.Err()
		}
		c.sendWithRetries(ctx)
		sleep(ctx, minReportInterval)
	}
}

// sendWithRetries returns once the latest reports have been sent, or the context has ended.
func (c *connection) sendWithRetries(ctx context.Context) {
	backoff := newBackoff(maxReconnectDelay)
	for attempt := 1; ; attempt++ {
		err := c.sendLatest(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		if attempt == 1 {
			c.Log.Warn("cannot send a report", "error", err)
		}
		select {
		case <-c.reportDue: // Something has changed, such as that the server is back.
		case <-time.After(backoff.Step()):
		case <-ctx.Done():
			return
		}
	}
}

// sendLatest tries each report that has not been sent, so that one which the server refuses holds up no other.
func (c *connection) sendLatest(ctx context.Context) error {
	c.mutex.Lock()
	latest := c.latest
	c.mutex.Unlock()

	var failures []error
	for _, queued := range latest {
		failures = append(failures, c.send(ctx, queued))
	}
	return errors.Join(failures...)
}

func (c *connection) send(ctx context.Context, queued *queuedReport) error {
	report := queued.Report
	c.mutex.Lock()
	due := c.authorized && !queued.sent
	queued.sent = true
	if report.Addon == "" {
		report.PollError = c.pollFailure
	}
	c.mutex.Unlock()
	if !due { // If it is not authorized, recordPoll has it sent later.
		return nil
	}

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := c.Server.Agent().Report(ctx, report)
	if err != nil {
		c.mutex.Lock()
		queued.sent = false
		c.mutex.Unlock()
	}
	return err
}
